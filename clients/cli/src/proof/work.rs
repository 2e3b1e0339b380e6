//! Proving or verifying on every core, with a bar on a terminal.

use std::num::NonZero;

use indicatif::{ProgressBar, ProgressStyle};
use picnic_proof::{Engine, Executor, Task};

use crate::output::Output;

const BAR_STEPS: u64 = 1000;

pub fn run<T>(verb: &'static str, output: Output, work: impl FnOnce(&Engine) -> T) -> T {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}");
    let bar = match output.json {
        true => ProgressBar::hidden(),
        false => ProgressBar::new(BAR_STEPS),
    };
    let bar = bar
        .with_style(style.expect("a valid template"))
        .with_message(verb);
    let shown = bar.clone();
    let engine = Engine::best()
        .with_executor(&Cores)
        .with_progress(move |part| shown.set_position((part * BAR_STEPS as f64) as u64));
    let result = work(&engine);
    bar.finish_and_clear();
    result
}

/// The engine makes one task for each thread.
struct Cores;

impl Executor for Cores {
    fn threads(&self) -> usize {
        std::thread::available_parallelism().map_or(1, NonZero::get)
    }

    fn run(&self, tasks: Vec<Task>) {
        std::thread::scope(|scope| {
            for task in tasks {
                scope.spawn(task);
            }
        });
    }
}
