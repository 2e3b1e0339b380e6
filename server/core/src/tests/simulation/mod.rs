//! Random histories of changes, crashes, clock jumps and database rollbacks on three replicas,
//! checked against a plain model. The seed is fixed, and a failing history is shrunk and printed.

mod cluster;
mod database;
mod model;
mod steps;

use std::cell::RefCell;

use proptest::test_runner::{Config, RngSeed, TestRunner};

use cluster::{Cluster, Tally};

#[test]
fn quick_histories_keep_to_the_model() {
    run(30, 1);
}

#[test]
#[ignore = "it takes minutes; `make test-full` runs it"]
fn slow_thousands_of_histories_keep_to_the_model() {
    run(2000, 2);
}

fn run(histories: u32, seed: u64) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let tally = RefCell::new(Tally::default());
    let mut runner = TestRunner::new(Config {
        cases: histories,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    });
    let result = runner.run(&steps::history(), |steps| {
        let ran = runtime.block_on(async {
            let mut cluster = Cluster::start().await;
            for step in steps {
                cluster.take(step).await;
            }
            cluster.tally
        });
        tally.borrow_mut().extend(ran);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));

    // A simulation in which nothing happens would pass too.
    let counts = cluster::Outcome::ALL.map(|outcome| {
        let count = tally
            .borrow()
            .iter()
            .filter(|&&seen| seen == outcome)
            .count();
        (outcome, count)
    });
    println!("{histories} histories: {counts:?}");
    assert!(counts.iter().all(|&(_, count)| count > 0), "{counts:?}");
}
