//! Threads that give way to the others, for work that no query is waiting on, or that a busy tenant has caused.

use thread_priority::{ThreadPriority, set_current_thread_priority};
use tokio::runtime::{Builder, Handle, Runtime};

/// Of 0 to 99. On Linux it is a nice value of 10, which still gets a tenth of a core that others want all of.
const PRIORITY: u8 = 22;

pub(super) struct Background(Option<Runtime>);

impl Background {
    pub(super) fn start() -> std::io::Result<Self> {
        let give_way = || {
            let priority = ThreadPriority::Crossplatform(PRIORITY.try_into().expect("it is below 100"));
            // This fails where the process already runs below that, which serves as well.
            _ = set_current_thread_priority(priority);
        };
        let runtime =
            Builder::new_multi_thread().thread_name("background").on_thread_start(give_way).enable_all().build();
        runtime.map(Some).map(Self)
    }

    pub(super) fn handle(&self) -> Handle {
        self.0.as_ref().expect("it is there until dropped").handle().clone()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A plain drop would wait for its threads, which async code may not do.
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
