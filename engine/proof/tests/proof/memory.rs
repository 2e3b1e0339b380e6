//! Memory follows a circuit's width and a proof's size, and never a header's word.

use allocation_counter::measure;
use picnic_proof::{Builder, Circuit, Engine, Input, Level, Value};

use crate::support::at_l1;

/// A register of 64 bits, which each step changes by one AND gate and `xors` XOR gates.
fn shift_register(steps: usize, xors: usize) -> Circuit {
    let mut builder = Builder::new(&[64]).unwrap();
    let mut state = builder.input(0);
    for _ in 0..steps {
        state[0] = builder.and(state[1], state[2]);
        for tap in 0..xors {
            state[0] = builder.xor(state[0], state[3 + tap]);
        }
        state.rotate_left(1);
    }
    builder.output(&state);
    builder.finish().unwrap()
}

#[test]
fn wires_are_reused() {
    assert!(shift_register(10_000, 20).width() <= 2 + 64 + 2);
}

#[test]
fn proving_and_verifying_take_a_few_times_the_size_of_the_proof() {
    // To keep one vector for each of its million wires would take 32 MB or more.
    let circuit = shift_register(50_000, 20);
    let inputs = [Input::Secret(Value::from_be_bytes(&[7; 8]))];
    for params in at_l1() {
        let mut proved = None;
        let proving =
            measure(|| proved = Engine::best().prove(params, &circuit, &inputs, b"").ok());
        let proved = proved.unwrap();
        let verifying = measure(|| {
            Engine::best()
                .verify(&proved.statement, Level::L1, &proved.proof)
                .unwrap();
        });
        let size = proved.proof.len() as u64;
        assert!(
            proving.bytes_max < 5 * size,
            "{params:?}: {proving:?} for {size}"
        );
        assert!(
            verifying.bytes_max < 2 * size,
            "{params:?}: {verifying:?} for {size}"
        );
    }
}

#[test]
fn a_header_alone_takes_no_memory() {
    for text in [
        "16777216 17825792\n2 524288 524288\n1 1048576\n2 1 0 1 17825791 AND\n",
        "16777216 1048577\n1 1048576\n1 1048576\n2 1 0 1 1048576 AND\n",
        "1 3\n4000000000 1 1\n1 1\n2 1 0 1 2 AND\n",
        "1 3\n2 1 1\n1 1\n4000000000 2000000000 0 1 2 MAND\n",
    ] {
        let used = measure(|| drop(Circuit::from_bristol(text).unwrap_err()));
        assert!(used.bytes_total < 2000, "{text}: {used:?}");
    }
}

#[test]
fn an_endless_line_is_not_held() {
    let numbers = "1 ".repeat(8 << 20);
    for text in [
        format!("1 3\n{numbers}"),
        format!("1 3\n2 1 1\n1 1\n{numbers} MAND"),
    ] {
        let used = measure(|| drop(Circuit::from_bristol(&text).unwrap_err()));
        assert!(used.bytes_max < 2 * text.len() as u64, "{used:?}");
    }
}
