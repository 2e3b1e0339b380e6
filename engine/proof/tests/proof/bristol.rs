//! Reading and writing circuits as text.

use picnic_proof::{Builder, Circuit, Wire};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::plain::Netlist;
use crate::support::{rng, seeded};

/// Two bits of `a & b`, and then the negation of their sum.
const SMALL: &str = "4 8\n2 2 2\n1 3\n\n2 1 0 2 5 AND\n2 1 1 3 6 AND\n2 1 5 6 4 XOR\n1 1 4 7 INV\n";

fn small() -> Circuit {
    let mut builder = Builder::new(&[2, 2]).unwrap();
    let [a, b] = [0, 1].map(|input| builder.input(input));
    let products = [0, 1].map(|bit| builder.and(a[bit], b[bit]));
    let sum = builder.xor(products[0], products[1]);
    let negated = builder.not(sum);
    builder.output(&[products[0], products[1], negated]);
    builder.finish().unwrap()
}

fn text_of(circuit: &Circuit) -> String {
    let mut text = Vec::new();
    circuit.write_bristol(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    for text in [
        SMALL.to_owned(),
        SMALL.replace('\n', "\r\n"),
        SMALL.replace('\n', " \t\n\n"),
        SMALL.replace('\n', "\r"),
        SMALL.replace("\n\n", "\n"),
        SMALL.replace(' ', "\t "),
        SMALL.trim_end().to_owned(),
        SMALL.to_lowercase(),
        format!("\u{feff}{SMALL}"),
        format!("\n\n  {SMALL}"),
    ] {
        assert_eq!(Circuit::from_bristol(&text), Ok(small()), "{text:?}");
    }
}

#[test]
fn every_kind_of_gate_is_read() {
    for text in [
        "3 8\n2 2 2\n1 3\n4 2 0 1 2 3 5 6 MAND\n2 1 5 6 4 XOR\n1 1 4 7 NOT\n",
        "6 10\n2 2 2\n1 3\n1 1 1 4 EQ\n2 1 0 2 5 AND\n2 1 1 3 8 AND\n2 1 5 8 6 XOR\n2 1 6 4 9 XOR\n1 1 5 7 EQW\n",
    ] {
        assert_eq!(Circuit::from_bristol(text), Ok(small()), "{text:?}");
    }
    let mut builder = Builder::new(&[1]).unwrap();
    builder.output(&[builder.input(0)[0], Wire::ZERO]);
    assert_eq!(
        Circuit::from_bristol("1 2\n1 1\n1 2\n1 1 0 1 EQ"),
        Ok(builder.finish().unwrap())
    );
}

#[test]
fn the_older_format_is_read() {
    assert_eq!(
        Circuit::from_bristol(&SMALL.replace("2 2 2\n1 3\n", "2 2   3\n")),
        Ok(small())
    );
    let one_input = Circuit::from_bristol(&SMALL.replace("2 2 2\n1 3\n", "4 0 3\n")).unwrap();
    assert_eq!(
        (one_input.input_widths(), one_input.output_widths()),
        (&[4][..], &[3][..])
    );
}

#[test]
fn each_fault_is_named_with_its_line() {
    for (right, wrong, line, cause) in [
        (SMALL, "", 1, "the number of gates"),
        (SMALL, "4 8", 2, "the number of inputs"),
        (SMALL, "4 8\n2 2 2", 3, "the number of outputs"),
        ("4 8", "4", 1, "the number of gates"),
        ("4 8", "4 -8", 1, "the number of gates"),
        ("4 8", "5 8", 1, "counts 5 gates, but the file has 4"),
        ("4 8", "3 8", 8, "one more than the 3"),
        ("4 8", "4 7", 8, "wire 7 is past the 7"),
        ("4 8", "4 9", 1, "wire 8 is never set"),
        ("4 8", "4 3", 2, "the inputs alone have 4"),
        ("4 8", "4 1000", 1, "more than a file of this size"),
        ("4 8", "16777217 8", 1, "limit of 16777216 gates"),
        (
            "4 8",
            "99999999999999999999999 8",
            1,
            "limit of 16777216 gates",
        ),
        ("4 8", "4 17825793", 1, "limit of 17825792"),
        ("2 2 2", "3 2 2", 2, "the number of inputs"),
        ("2 2 2", "2 4 0", 2, "at least one bit"),
        ("2 2 2", "2 1048576 1", 2, "limit of 1048576 bits"),
        (
            "2 2 2",
            "2 18446744073709551615 5",
            2,
            "limit of 1048576 bits",
        ),
        ("1 3\n", "2 3\n", 3, "the number of outputs"),
        ("1 3\n", "0\n", 3, "at least one output"),
        ("1 3\n", "1 9\n", 3, "the outputs alone have 9"),
        ("2 2 2\n1 3\n", "1 4\n", 2, "older Bristol format"),
        (
            "2 2 2\n1 3\n",
            "2 3 3\n",
            6,
            "read as the older Bristol format",
        ),
        ("1 1 4 7", "2 1 4 5 7", 8, "take one input"),
        ("XOR", "NAND", 7, "unknown gate \"NAND\""),
        ("XOR", "\u{1b}[2J", 7, "unknown gate \"\\u{1b}[2J\""),
        (" XOR", "", 7, "expected a gate"),
        ("5 6 4", "5 x 4", 7, "expected a gate"),
        ("2 1 5 6 4", "3 1 5 6 4", 7, "expected a gate"),
        ("2 1 5 6 4", "1 1 5 4", 7, "take two inputs"),
        (
            "2 1 5 6 4 XOR",
            "3 1 5 6 0 4 MAND",
            7,
            "two inputs for each output",
        ),
        ("2 1 5 6 4 XOR", "0 0 MAND", 7, "at least one output"),
        ("2 1 5 6 4 XOR", "1 1 2 4 EQ", 7, "0 or 1"),
        ("5 6 4", "5 7 4", 7, "wire 7 is read before it is set"),
        ("5 6 4", "5 4 4", 7, "wire 4 is read before it is set"),
        (
            "2 1 0 2 5 AND",
            "4 2 0 5 2 3 5 6 MAND",
            5,
            "wire 5 is read before it is set",
        ),
        ("5 6 4", "5 6 5", 7, "wire 5 is set twice"),
        ("5 6 4", "5 6 0", 7, "wire 0 is an input"),
    ] {
        assert!(SMALL.contains(right));
        let text = SMALL.replacen(right, wrong, 1);
        for text in [text.replace('\n', "\r\n"), text] {
            let error = Circuit::from_bristol(&text).unwrap_err();
            assert!(
                error.line() == line && error.to_string().contains(cause),
                "{wrong:?}: {error}"
            );
        }
    }
}

fn circuits() -> impl Strategy<Value = Circuit> {
    let widths = || prop::collection::vec(1..20usize, 1..4);
    (any::<u64>(), widths(), 0..40usize, widths()).prop_map(|(seed, inputs, and_gates, outputs)| {
        Netlist::random(&mut rng(seed), &inputs, and_gates, &outputs).build()
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_written_circuit_is_read_back(circuit in circuits()) {
        prop_assert_eq!(Circuit::from_bristol(&text_of(&circuit)), Ok(circuit));
    }

    #[test]
    fn a_call_copies_a_circuit(circuit in circuits()) {
        let mut builder = Builder::new(circuit.input_widths()).unwrap();
        let inputs: Vec<_> = (0..circuit.input_widths().len()).map(|input| builder.input(input)).collect();
        for output in builder.call(&circuit, &Vec::from_iter(inputs.iter().map(Vec::as_slice))) {
            builder.output(&output);
        }
        prop_assert_eq!(builder.finish(), Ok(circuit));
    }

    #[test]
    fn a_file_that_has_lost_its_end_is_refused(circuit in circuits(), end: Index) {
        let text = text_of(&circuit);
        // Only "EQW" cut to "EQ" leaves a gate.
        let end = end.index(text.len() - "W\n".len());
        prop_assert!(Circuit::from_bristol(&text[..end]).is_err());
    }

    #[test]
    fn a_changed_word_gives_a_circuit_or_one_of_the_lines(
        circuit in circuits(),
        place: Index,
        word in select(&["", "\n", "0", "1", "2", "30", "4294967296", "AND", "MAND", "EQ", "é"][..]),
    ) {
        let text = text_of(&circuit);
        let mut words: Vec<_> = text.split(' ').collect();
        *place.get_mut(&mut words) = word;
        let text = words.join(" ");
        match Circuit::from_bristol(&text) {
            Ok(read) => prop_assert_eq!(Circuit::from_bristol(&text_of(&read)), Ok(read)),
            Err(error) => prop_assert!((1..=text.lines().count()).contains(&error.line())),
        }
    }
}
