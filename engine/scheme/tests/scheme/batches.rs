//! Batching and splitting change the speed and nothing else.

use picnic_scheme::{Error, Executor, Inline, Task};

use crate::support::{engines, random_bytes, rng, signing_key, signing_sets};

/// Runs each task on a thread of its own, starting with the last.
struct Threads(usize);

impl Executor for Threads {
    fn threads(&self) -> usize {
        self.0
    }

    fn run(&self, tasks: Vec<Task>) {
        std::thread::scope(|scope| {
            tasks
                .into_iter()
                .rev()
                .for_each(|task| drop(scope.spawn(task)))
        });
    }
}

#[test]
fn batched_split_and_lone_signing_give_the_same_bytes() {
    let keys: Vec<_> = signing_sets()
        .cycle()
        .zip(0..14)
        .map(|(set, seed)| signing_key(set, seed))
        .collect();
    let pool = random_bytes(&mut rng(1), 40_000);
    // Lengths on both sides of a block, at every alignment.
    let lengths = [0, 1, 135, 136, 168, 169, 30_000].into_iter().cycle();
    let messages = lengths
        .enumerate()
        .map(|(offset, len)| &pool[offset..][..len]);
    let items: Vec<_> = keys.iter().zip(messages).collect();

    for engine in engines() {
        let mut source = rng(2);
        let lone: Vec<_> = items
            .iter()
            .flat_map(|&item| engine.sign_batch_with_rng(&[item], &Inline, &mut source))
            .collect();
        for executor in [&Inline as &dyn Executor, &Threads(2), &Threads(5)] {
            assert_eq!(
                engine.sign_batch_with_rng(&items, executor, &mut rng(2)),
                lone,
                "{}",
                engine.tier()
            );

            let mut checks: Vec<_> = (items.iter().zip(&lone))
                .map(|((key, message), signed)| {
                    (
                        key.verifying_key(),
                        *message,
                        signed.as_ref().unwrap().as_ref(),
                    )
                })
                .collect();
            // One fails before its hash and one after it.
            checks[2].2 = &checks[2].2[1..];
            checks[5].1 = b"another message";
            for (index, result) in engine
                .verify_batch(&checks, executor)
                .into_iter()
                .enumerate()
            {
                let expected = if [2, 5].contains(&index) {
                    Err(Error::InvalidSignature)
                } else {
                    Ok(())
                };
                assert_eq!(result, expected, "item {index} on {}", engine.tier());
            }
        }
    }
}
