//! Serial numbers as tools print them.

use proptest::prelude::*;

use super::by_hand::seeded;
use super::*;

fn readings(text: &str) -> Vec<String> {
    let typed: TypedSerial = text.parse().unwrap();
    typed.readings().map(Serial::printed).collect()
}

#[test]
fn each_tools_way_of_printing_is_read() {
    for text in [
        "0x1234",
        "12:34",
        "12 34",
        "serial=1234",
        "4660 (0x1234)",
        "Serial Number: 4660 (0x1234)",
        "001234",
        "\u{200e}12 34",
    ] {
        assert_eq!(readings(text), ["1234"], "{text}");
    }
    for text in ["-0xC8", "-200 (-0xc8)", "-00c8"] {
        assert_eq!(readings(text), ["-c8"], "{text}");
    }
    assert_eq!(readings("(Negative)01:02"), ["-0102"]);
    assert_eq!(readings("4660"), ["4660", "1234"]);
    assert_eq!(readings("-c8"), ["-c8", "-38"]);
    assert_eq!(readings("-ff38"), ["-ff38", "-c8"]);
    // It is too long to be hex.
    let largest = "730750818665451459101842416358141509827966271487";
    assert_eq!(readings(largest), [format!("7f{}", "ff".repeat(19))]);
    for bad in ["", "-", "0x", "--1", "4661 (0x1234)", "()", &"f".repeat(44)] {
        assert_refused(bad.parse::<TypedSerial>(), "not a serial number");
    }
}

#[test]
fn a_negative_one_keeps_its_name_in_the_store() {
    let serial: Serial = "-ff38".parse().unwrap();
    assert_eq!([serial.to_string(), serial.printed()], ["-ff38", "-c8"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_form_of_a_number_leads_back_to_it(number: i128, shift in 0..127u32) {
        let number = number >> shift;
        let sign = if number < 0 { "-" } else { "" };
        let text = format!("{number} ({sign}0x{:x})", number.unsigned_abs());
        let serial = text.parse::<TypedSerial>().unwrap().usual;
        prop_assert_eq!(&serial.to_string().parse::<Serial>().unwrap(), &serial);
        prop_assert_eq!(readings(&serial.unmistakable()), [serial.printed()]);
        prop_assert_eq!(&readings(&serial.printed())[0], &serial.printed());
        for text in [number.to_string(), serial.to_string()] {
            prop_assert!(readings(&text).contains(&serial.printed()), "{text}");
        }
    }
}
