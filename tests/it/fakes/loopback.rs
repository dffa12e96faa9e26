//! The world served over loopback HTTP, in real time, to the real binary.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;
use jiff::Timestamp;
use tempfile::TempDir;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::{
    Answer, Service, World,
    job::{Ended, Job, JobId},
};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, World> {
        let mut world = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        world.now = Timestamp::now();
        world
    }
}

pub struct Loopback {
    world: Shared,
    _servers: Vec<MockServer>,
}

impl Loopback {
    pub fn serve(mut world: World) -> Self {
        for pull in world.github.pulls.values_mut() {
            pull.updated_at = Timestamp::now();
        }
        let world = Shared(Arc::new(Mutex::new(world)));
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().unwrap();
        let servers = Service::ALL.map(|service| runtime.block_on(listen(service, world.clone())));
        Self { world, _servers: servers.into() }
    }

    /// The services answer nothing while the guard is held.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    #[track_caller]
    pub fn until(&self, condition: impl Fn(&World) -> bool) {
        assert!(eventually(|| condition(&self.world())), "it never happened");
    }

    pub fn run(&self, job: &Job) -> Ended {
        self.start(job).wait()
    }

    /// Starts `dispatch-azure-ci action`, polling as fast as it may unless the job says otherwise.
    pub fn start(&self, job: &Job) -> Process {
        // An example is given no binary, so it plays that part itself.
        let program = option_env!("CARGO_BIN_EXE_dispatch-azure-ci").map(PathBuf::from);
        let program = program.unwrap_or_else(|| std::env::current_exe().unwrap());
        self.start_with(job, Command::new(program).arg("action"))
    }

    /// Like [`Self::start`], with another command for the step. It gets only the job's variables.
    pub fn start_with(&self, job: &Job, command: &mut Command) -> Process {
        let folder = TempDir::new().unwrap();
        let file = |name: &str, content: String| {
            let path = folder.path().join(name);
            fs::write(&path, content).unwrap();
            path
        };
        let log = File::create(folder.path().join("log")).unwrap();
        let child = command
            .current_dir(folder.path())
            .env_clear()
            .env("INPUT_POLL-INTERVAL", "50ms")
            .env("GITHUB_EVENT_PATH", file("event.json", job.payload.to_string()))
            .env("GITHUB_OUTPUT", file("outputs", String::new()))
            .env("GITHUB_STEP_SUMMARY", file("summary", String::new()))
            .envs(self.world().begin(job))
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        Process { id: job.id, world: self.world.clone(), child, folder, interrupted: false }
    }
}

async fn listen(service: Service, world: Shared) -> MockServer {
    let server = MockServer::builder().disable_request_recording();
    let server = server.start().await;
    let origin = server.uri();
    world.lock().origins[service as usize] = origin.clone();

    // One mock cannot choose between replying and breaking the connection. So the first mock's
    // matcher handles the request, and matches only if there is a reply for it to send.
    let handled = Arc::new(Mutex::new(None));
    let to_send = handled.clone();
    let has_reply = move |received: &wiremock::Request| {
        let mut request = http::Request::new(Bytes::from(received.body.clone()));
        let target = &received.url[url::Position::BeforePath..];
        *request.uri_mut() = format!("{origin}{target}").parse().unwrap();
        *request.method_mut() = received.method.clone();
        *request.headers_mut() = received.headers.clone();
        let mut world = world.lock();
        let now = world.now;
        let Answer::Reply { after, reply } = world.handle(request, now) else {
            return false;
        };
        let response = ResponseTemplate::new(reply.status).set_delay(after);
        let response = response.set_body_bytes(reply.body).append_headers(reply.headers);
        *handled.lock().unwrap() = Some(response);
        true
    };
    Mock::given(has_reply)
        .respond_with(move |_: &wiremock::Request| to_send.lock().unwrap().take().unwrap())
        .mount(&server)
        .await;
    Mock::given(matchers::any())
        .respond_with_err(|_: &wiremock::Request| io::Error::from(io::ErrorKind::ConnectionReset))
        .mount(&server)
        .await;
    server
}

fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(10));
    }
    true
}

/// A running job. Dropping it kills the process.
pub struct Process {
    id: JobId,
    world: Shared,
    child: Child,
    folder: TempDir,
    interrupted: bool,
}

impl Process {
    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap()).into()
    }

    /// Standard output and standard error, so far.
    pub fn log(&self) -> String {
        self.read("log")
    }

    /// Sends `INT` or `TERM`.
    pub fn signal(&mut self, name: &str) {
        self.interrupted = true;
        let kill = format!("kill -{name} {}", self.child.id());
        let sent = Command::new("sh").args(["-c", &kill]).status().unwrap();
        assert!(sent.success());
    }

    pub fn kill(mut self) -> Ended {
        self.child.kill().unwrap();
        self.wait()
    }

    pub fn wait(mut self) -> Ended {
        let exited = eventually(|| self.child.try_wait().unwrap().is_some());
        assert!(exited, "the job never ended:\n{}", self.log());
        let status = self.child.wait().unwrap().code();
        self.world.lock().end(self.id, status, self.interrupted);
        Ended {
            status,
            log: self.log(),
            outputs: parse_outputs(&self.read("outputs")),
            summary: self.read("summary"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail harmlessly once the process is gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn parse_outputs(file: &str) -> BTreeMap<String, String> {
    let mut outputs = BTreeMap::new();
    let mut lines = file.lines();
    while let Some(line) = lines.next() {
        let (name, value) = match line.split_once("<<").filter(|(name, _)| !name.contains('=')) {
            Some((name, end)) => {
                let value: Vec<_> = lines.by_ref().take_while(|&line| line != end).collect();
                (name, value.join("\n"))
            }
            None => {
                let (name, value) = line.split_once('=').expect("an output line");
                (name, value.into())
            }
        };
        outputs.insert(name.into(), value);
    }
    outputs
}
