//! Every set that signs, beside the peer and the Keccak floor, on one thread.

use std::error::Error;

use picnic_bench::peer_keys;
use picnic_bindings::RawVerifier;
use picnic_bindings::signature::Signer;
use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey, Tier};
use picnic_simd::Cpu;

use crate::floor::{self, Permutation};
use crate::timing::{heading, keep, median, race};

const MESSAGE: &[u8] = &[0; 32];
const BATCH: usize = 8;

pub struct Row {
    pub set: ParameterSet,
    pub sign: Times,
    pub verify: Times,
    permutation: Permutation,
    /// Ours and the peer's.
    key_generation: [f64; 2],
}

/// Seconds for one item. Each pair is a lone request and then an item of a batch.
pub struct Times {
    pub peer: f64,
    pub ours: [f64; 2],
    floor: [f64; 2],
}

pub fn measure(engine: &Engine, set: ParameterSet) -> Result<Row, Box<dyn Error>> {
    let keys: Vec<_> = (0..BATCH)
        .map(|_| SigningKey::generate(set))
        .collect::<Result<_, _>>()?;
    let to_sign: Vec<_> = keys.iter().map(|key| (key, MESSAGE)).collect();
    let signatures: Vec<_> = engine
        .sign_batch(&to_sign, &Inline)
        .into_iter()
        .collect::<Result<_, _>>()?;
    let to_verify: Vec<_> = keys
        .iter()
        .zip(&signatures)
        .map(|(key, signature)| (key.verifying_key(), MESSAGE, signature.as_ref()))
        .collect();

    let (peer, peer_public) = peer_keys(set)?;
    let peer_signature = peer.try_sign(MESSAGE)?;

    let cpu = Cpu::new(engine.tier())?;
    let sign = |count| {
        assert!(
            engine
                .sign_batch(&to_sign[..count], &Inline)
                .iter()
                .all(Result::is_ok)
        )
    };
    let verify = |count| {
        assert!(
            engine
                .verify_batch(&to_verify[..count], &Inline)
                .iter()
                .all(Result::is_ok)
        )
    };
    let [
        peer_sign,
        sign_one,
        sign_batch,
        peer_verify,
        verify_one,
        verify_batch,
        lanes,
        series,
    ] = race([
        &mut || keep(peer.sign(MESSAGE)),
        &mut || sign(1),
        &mut || sign(BATCH),
        &mut || {
            assert!(
                peer_public
                    .verify_raw(MESSAGE, peer_signature.as_ref())
                    .is_ok()
            )
        },
        &mut || verify(1),
        &mut || verify(BATCH),
        &mut || floor::in_lanes(cpu),
        &mut || floor::in_series(cpu),
    ]);
    let key_generation = race([
        &mut || assert!(SigningKey::generate(set).is_ok()),
        &mut || assert!(peer_keys(set).is_ok()),
    ]);

    let permutation = Permutation {
        in_lanes: lanes / floor::SAMPLE as f64,
        in_series: series / floor::SAMPLE as f64,
    };
    let [sign_floor, verify_floor] = permutation.floors(set);
    Ok(Row {
        set,
        sign: Times {
            peer: peer_sign,
            ours: [sign_one, sign_batch / BATCH as f64],
            floor: sign_floor,
        },
        verify: Times {
            peer: peer_verify,
            ours: [verify_one, verify_batch / BATCH as f64],
            floor: verify_floor,
        },
        permutation,
        key_generation,
    })
}

pub fn print(rows: &[Row], tier: Tier) {
    if rows.is_empty() {
        return println!("No set matches.");
    }
    let nanoseconds = |time: fn(&Row) -> f64| 1e9 * median(rows.iter().map(time).collect());
    println!(
        "Keccak-f: {:.0} ns a permutation in full lanes, {:.0} ns in a serial chain",
        nanoseconds(|row| row.permutation.in_lanes),
        nanoseconds(|row| row.permutation.in_series),
    );
    print_operation("Sign", rows, |row| &row.sign, |ds| targets(tier, ds, 2.0));
    print_operation(
        "Verify",
        rows,
        |row| &row.verify,
        |ds| targets(tier, ds, 1.75),
    );

    heading("Key generation", &["Set", "Ours, µs", "Peer, µs"]);
    for Row {
        set,
        key_generation: [ours, peer],
        ..
    } in rows
    {
        println!("| {set} | {:.1} | {:.1} |", 1e6 * ours, 1e6 * peer);
    }
}

fn print_operation(
    title: &str,
    rows: &[Row],
    times: fn(&Row) -> &Times,
    targets: impl Fn(bool) -> Option<[f64; 2]>,
) {
    let columns = [
        "Set",
        "Peer, ms",
        "Ours, ms",
        "Floor, ms",
        "× peer",
        "Of floor",
        "In 8s, ms",
        "× peer",
        "Of floor",
        "Target",
    ];
    heading(title, &columns);
    for row in rows {
        let Times { peer, ours, floor } = times(row);
        let [one, batch] = [0, 1].map(|mode| {
            format!(
                "{:.2} | {:.0}%",
                peer / ours[mode],
                100.0 * floor[mode] / ours[mode]
            )
        });
        let verdict = match targets(row.set.name().ends_with("-ds")) {
            None => "none",
            Some([one, batch]) if peer / ours[0] >= one && peer / ours[1] >= batch => "met",
            Some(_) => "MISSED",
        };
        let [peer, ours, floor, batched] =
            [peer, &ours[0], &floor[0], &ours[1]].map(|seconds| 1e3 * seconds);
        println!(
            "| {} | {peer:.2} | {ours:.2} | {floor:.2} | {one} | {batched:.2} | {batch} | \
             {verdict} |",
            row.set
        );
    }
}

/// The speed over the peer that the project aims for, alone and in batches. `ds_on_avx2` is that of
/// a `-ds` set on the AVX2 tier.
fn targets(tier: Tier, is_ds: bool, ds_on_avx2: f64) -> Option<[f64; 2]> {
    // `Tier` is non-exhaustive, so the lint must report a variant that has no arm.
    #[deny(clippy::wildcard_enum_match_arm)]
    match tier {
        Tier::Avx2 if is_ds => Some([ds_on_avx2; 2]),
        Tier::Avx2 => Some([1.5, 2.0]),
        Tier::Avx512 | Tier::Avx512Gfni if is_ds => Some([2.0 * ds_on_avx2; 2]),
        Tier::Avx512 | Tier::Avx512Gfni => Some([2.0, 4.0]),
        Tier::Portable | Tier::Neon | Tier::NeonSha3 => None,
        _ => None,
    }
}
