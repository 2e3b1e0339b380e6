//! A pool of threads for the engine to split one operation among.

use picnic_scheme::{Executor, Task};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

pub struct Threads(ThreadPool);

impl Threads {
    pub fn new(count: usize) -> Result<Self, ThreadPoolBuildError> {
        ThreadPoolBuilder::new()
            .num_threads(count)
            .build()
            .map(Self)
    }
}

impl Executor for Threads {
    fn threads(&self) -> usize {
        self.0.current_num_threads()
    }

    fn run(&self, tasks: Vec<Task>) {
        self.0
            .scope(|scope| tasks.into_iter().for_each(|task| scope.spawn(|_| task())));
    }
}
