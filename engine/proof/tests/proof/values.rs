//! Values, and how they fit a circuit.

use picnic_proof::{Builder, Circuit, Engine, Input, LimitError, Statement, Value, ValueError};
use proptest::prelude::*;

use crate::plain::value;
use crate::support::{at_l1, seeded, small_claim};

#[test]
fn the_first_wire_is_the_least_significant_bit() {
    let value = Value::from_hex(12, "803").unwrap();
    assert_eq!(
        Vec::from_iter((0..12).filter(|&wire| value.bit(wire))),
        [0, 1, 11]
    );
    assert_eq!(
        Value::from_be_bytes(&[8, 3]),
        Value::from_hex(16, "0803").unwrap()
    );
    assert_ne!(Value::from_be_bytes(&[8, 3]), value);
    assert_eq!(format!("{value:?}"), "Value { bits: 12, .. }");
}

#[test]
fn hex_is_read_as_people_write_it() {
    for text in [
        "1ab",
        "1AB",
        "01ab",
        "0x1ab",
        " 0X01aB\r\n",
        "01\nab",
        "0 1 a\tb",
    ] {
        assert_eq!(
            Value::from_hex(9, text).unwrap().to_hex(),
            "1ab",
            "{text:?}"
        );
    }
}

#[test]
fn other_text_is_named() {
    let length = |digits| ValueError::Length { bits: 9, digits };
    for (text, error) in [
        ("", length(0)),
        ("ab", length(2)),
        ("001ab", length(5)),
        ("2ab", ValueError::TooLarge(9)),
        ("11ab", ValueError::TooLarge(9)),
        ("1ag", ValueError::NotHex),
        ("1x1ab", ValueError::NotHex),
        ("1\0ab", ValueError::NotHex),
        ("1é", ValueError::NotHex),
    ] {
        assert_eq!(Value::from_hex(9, text), Err(error), "{text:?}");
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn hex_is_read_back(bits in prop::collection::vec(any::<bool>(), 1..200)) {
        prop_assert_eq!(Value::from_hex(bits.len(), &value(&bits).to_hex()), Ok(value(&bits)));
    }
}

#[test]
fn a_value_that_does_not_fit_is_named() {
    let claim = small_claim();
    let circuit = claim.netlist.build();
    let zeros = |bits| Value::from_fn(bits, |_| false);
    let prove = |inputs: &[Input]| {
        Engine::best()
            .prove(at_l1().next().unwrap(), &circuit, inputs, b"")
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        prove(&[Input::Secret(zeros(69))]),
        "the circuit's number of inputs is 2, and not 1"
    );
    assert_eq!(
        prove(&[Input::Secret(zeros(70)), Input::Public(zeros(11))]),
        "input 0 has 69 bits, but its value has 70"
    );
    let state = |public, outputs| {
        Statement::new(&circuit, public, outputs, b"")
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        state(vec![None, Some(zeros(8))], vec![zeros(9), zeros(28)]),
        "input 1 has 11 bits, but its value has 8"
    );
    assert_eq!(
        state(vec![None, None], vec![zeros(9), zeros(27)]),
        "output 1 has 28 bits, but its value has 27"
    );
}

#[test]
fn a_builder_keeps_the_limits() {
    for (widths, error) in [
        (&[][..], LimitError::Empty("input")),
        (&[1, 0], LimitError::Empty("input")),
        (&[Circuit::MAX_VALUE_BITS, 1], LimitError::Bits("input")),
        (&[usize::MAX, 2], LimitError::Bits("input")),
    ] {
        assert_eq!(Builder::new(widths).unwrap_err(), error);
    }
    let mut builder = Builder::new(&[Circuit::MAX_VALUE_BITS]).unwrap();
    let wire = builder.input(0)[0];
    builder.output(&[wire]);
    for _ in 0..=Circuit::MAX_GATES {
        builder.not(wire);
    }
    assert_eq!(builder.finish(), Err(LimitError::Gates));
    assert_eq!(
        Builder::new(&[1]).unwrap().finish(),
        Err(LimitError::Empty("output"))
    );
}
