//! No text panics the circuit parser, and a circuit that it takes is written, read back and proved.

#![no_main]

use picnic_proof::{Circuit, Engine, Input, Level, Params, System, Value};

/// Wider inputs are within the limits, but would slow the search to a crawl.
const MAX_PROVED_BITS: usize = 256;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(circuit) = Circuit::from_bristol(&String::from_utf8_lossy(&as_text(input))) else {
        return;
    };
    if circuit.input_widths().iter().sum::<usize>() > MAX_PROVED_BITS {
        return;
    }
    let mut text = Vec::new();
    circuit.write_bristol(&mut text).unwrap();
    assert_eq!(
        Circuit::from_bristol(str::from_utf8(&text).unwrap()).as_ref(),
        Ok(&circuit)
    );

    let secret = |&bits: &usize| Input::Secret(Value::from_fn(bits, |bit| bit % 3 > 0));
    let inputs: Vec<_> = circuit.input_widths().iter().map(secret).collect();
    let params = Params {
        system: System::ALL[input.len() % System::ALL.len()],
        level: Level::L1,
    };
    let proved = Engine::best()
        .prove(params, &circuit, &inputs, b"")
        .unwrap();
    assert_eq!(
        Engine::best().verify(&proved.statement, Level::L1, &proved.proof),
        Ok(params)
    );
});

/// Each byte past ASCII stands for a piece of a circuit, so that the search gets past the header.
fn as_text(input: &[u8]) -> Vec<u8> {
    const PIECES: [&str; 12] = [
        "2 6\n2 2 2\n1 1\n",
        "1 3\n1 1 1\n",
        "2 1 0 1 ",
        "1 1 1 ",
        "4 2 0 1 2 3 4 5 ",
        " XOR\n",
        " AND\n",
        " INV\n",
        " EQ\n",
        " EQW\n",
        " MAND\n",
        "é",
    ];
    let piece = |byte| match u8::is_ascii(byte) {
        true => std::slice::from_ref(byte),
        false => PIECES[usize::from(*byte) % PIECES.len()].as_bytes(),
    };
    input.iter().flat_map(piece).copied().collect()
}
