//! The action run in this process, in virtual time, with no socket.

use std::{
    cell::{Cell, RefCell, RefMut},
    rc::Rc,
    time::Duration,
};

use bytes::Bytes;
use dispatch_azure_ci::seam::{Host, SendError, run_action};
use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use tokio::{
    sync::watch,
    task::{JoinHandle, LocalSet},
    time::{Instant, sleep, timeout},
};

use super::{
    Answer, World,
    job::{Ended, Job, JobId},
};

/// Each way between a client and a service takes from one to two of these.
const LATENCY_MS: u64 = 20;

type Watcher = Box<dyn FnMut(&mut World)>;

struct Shared {
    world: RefCell<World>,
    epoch: (Instant, Timestamp),
    dice: RefCell<fastrand::Rng>,
    watcher: RefCell<Option<Watcher>>,
}

#[derive(Clone)]
pub struct Memory(Rc<Shared>);

impl Memory {
    /// Plays a story on a clock that jumps whenever everything waits.
    pub fn play<T>(world: World, story: impl AsyncFnOnce(Memory) -> T) -> T {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        LocalSet::new().block_on(&runtime, async {
            let shared = Shared {
                epoch: (Instant::now(), world.now),
                world: RefCell::new(world),
                dice: RefCell::new(fastrand::Rng::with_seed(0)),
                watcher: RefCell::new(None),
            };
            story(Self(Rc::new(shared))).await
        })
    }

    /// Seeds the latencies and the action's own dice.
    pub fn seed(&self, seed: u64) {
        self.0.dice.borrow_mut().seed(seed);
    }

    /// Calls `watcher` after each request is served.
    pub fn watch(&self, watcher: impl FnMut(&mut World) + 'static) {
        self.0.watcher.replace(Some(Box::new(watcher)));
    }

    pub fn now(&self) -> Timestamp {
        self.0.epoch.1 + self.0.epoch.0.elapsed()
    }

    /// The guard must be gone before the next `await`.
    pub fn world(&self) -> RefMut<'_, World> {
        let mut world = self.0.world.borrow_mut();
        world.now = self.now();
        world
    }

    pub async fn sleep(&self, duration: Duration) {
        sleep(duration).await;
    }

    /// Looks once a second, for up to two days.
    pub async fn until(&self, condition: impl Fn(&World) -> bool) {
        for _ in 0..2 * 24 * 3600 {
            if condition(&self.world()) {
                return;
            }
            sleep(Duration::from_secs(1)).await;
        }
        panic!("it never happened");
    }

    pub async fn run(&self, job: &Job) -> Ended {
        self.start(job).wait().await
    }

    pub fn start(&self, job: &Job) -> Task {
        let variables = self.world().begin(job);
        let event = serde_json::to_vec(&job.payload).unwrap();
        let runner = Rc::new(Runner {
            memory: self.clone(),
            id: job.id,
            log: RefCell::default(),
            interrupted: watch::Sender::new(false),
            killed: watch::Sender::new(false),
            ended: watch::Sender::new(false),
            calls_left: Cell::new(usize::MAX),
        });
        let host = runner.clone();
        let handle = tokio::task::spawn_local(async move {
            let finished = tokio::select! {
                biased;
                () = raised(&host.killed) => None,
                finished = run_action(host.clone(), variables, event) => Some(finished),
            };
            let status = finished.as_ref().map(|it| it.status().into());
            let interrupted = *host.interrupted.borrow();
            host.memory.world().end(host.id, status, interrupted);
            host.ended.send_replace(true);
            let (outputs, summary) = finished.map(|it| (it.outputs, it.summary)).unzip();
            Ended {
                status,
                log: host.log.borrow().clone(),
                outputs: outputs.into_iter().flatten().collect(),
                summary: summary.unwrap_or_default(),
            }
        });
        Task { runner, handle }
    }

    async fn travel(&self) {
        let time = self.0.dice.borrow_mut().u64(LATENCY_MS..2 * LATENCY_MS);
        sleep(Duration::from_millis(time)).await;
    }

    fn deliver(&self, request: http::Request<Bytes>) -> Answer {
        let mut world = self.world();
        let now = world.now;
        let answer = world.handle(request, now);
        if let Some(watcher) = &mut *self.0.watcher.borrow_mut() {
            watcher(&mut world);
        }
        answer
    }
}

async fn raised(flag: &watch::Sender<bool>) {
    flag.subscribe().wait_for(|&raised| raised).await.unwrap();
}

/// A running job.
pub struct Task {
    runner: Rc<Runner>,
    handle: JoinHandle<Ended>,
}

impl Task {
    pub fn log(&self) -> String {
        self.runner.log.borrow().clone()
    }

    pub fn is_running(&self) -> bool {
        !self.handle.is_finished()
    }

    /// Waits for it to end, and says whether it is still running after this long.
    pub async fn outlives(&self, time: Duration) -> bool {
        timeout(time, raised(&self.runner.ended)).await.is_err()
    }

    /// As SIGINT does.
    pub fn interrupt(&self) {
        self.runner.interrupted.send_replace(true);
    }

    /// As SIGKILL does. `wait` then returns at once.
    pub fn kill(&self) {
        self.runner.killed.send_replace(true);
    }

    /// Kills the job once this many more of its requests were served, before it sees the reply.
    pub fn kill_after(&self, calls: usize) {
        self.runner.calls_left.set(calls);
    }

    pub async fn wait(self) -> Ended {
        self.handle.await.expect("the action panicked")
    }
}

struct Runner {
    memory: Memory,
    id: JobId,
    log: RefCell<String>,
    interrupted: watch::Sender<bool>,
    killed: watch::Sender<bool>,
    ended: watch::Sender<bool>,
    calls_left: Cell<usize>,
}

impl Host for Runner {
    fn send(
        &self,
        mut request: http::Request<Bytes>,
    ) -> LocalBoxFuture<'_, Result<http::Response<Bytes>, SendError>> {
        request.extensions_mut().insert(self.id);
        Box::pin(async move {
            self.memory.travel().await;
            let answer = self.memory.deliver(request);
            self.calls_left.set(self.calls_left.get().saturating_sub(1));
            if self.calls_left.get() == 0 {
                self.killed.send_replace(true);
            }
            self.memory.travel().await;
            match answer {
                Answer::Lost => Err(SendError::NoReply("connection reset".into())),
                Answer::Reply { after, reply } => {
                    if !after.is_zero() {
                        sleep(after).await;
                    }
                    Ok(reply.into())
                }
            }
        })
    }

    fn now(&self) -> Timestamp {
        self.memory.now()
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'_, ()> {
        Box::pin(sleep(duration))
    }

    fn random(&self) -> u64 {
        self.memory.0.dice.borrow_mut().u64(..)
    }

    fn print(&self, line: &str) {
        self.log.borrow_mut().extend([line, "\n"]);
    }

    fn interrupted(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(raised(&self.interrupted))
    }
}
