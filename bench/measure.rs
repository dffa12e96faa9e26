//! Runs the binary under caps on memory and time, and reads what it cost.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::table::Figure;

pub const GIB: u64 = 1 << 30;

/// Once a measurement has taken this long, three runs are enough.
const PATIENCE: Duration = Duration::from_secs(3);

/// Takes a folder for the readings, the cap in KiB, and a command. Bash reads CPU time to the
/// millisecond, and GNU time reads the peak memory.
const METER: &str = r#"
readings=$1; ulimit -v "$2" -t 30 -c 0 || exit; shift 2
TIMEFORMAT='%3U %3S'
{ time /usr/bin/time --quiet --format=%M --output="$readings/memory" "$@" 2>&3; } 3>&2 2>"$readings/cpu"
"#;

#[derive(Clone, Copy)]
pub struct Cost {
    cpu_seconds: f64,
    megabytes: f64,
}

impl Cost {
    pub fn figures(self) -> [Figure; 2] {
        self.at_most(None, None)
    }

    pub fn at_most(self, cpu_seconds: Option<f64>, megabytes: Option<f64>) -> [Figure; 2] {
        [
            Figure::seconds(self.cpu_seconds, "s").at_most(cpu_seconds),
            Figure::rounded(self.megabytes, 0, "MB").at_most(megabytes),
        ]
    }

    /// Its own figures, and then their ratios to those of smaller work.
    pub fn against(self, small: Self, target: Option<f64>) -> impl Iterator<Item = Figure> {
        let ratios = [
            Figure::rounded(self.cpu_seconds / small.cpu_seconds, 1, "times the time"),
            Figure::rounded(self.megabytes / small.megabytes, 1, "times the memory"),
        ];
        self.figures().into_iter().chain(ratios.map(|ratio| ratio.at_most(target)))
    }
}

pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub cost: Cost,
}

impl Finished {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{:.400}", self.stderr);
        self
    }
}

/// One binary, and a scratch folder that its commands run in.
pub struct Timer {
    pub binary: PathBuf,
    pub repeats: usize,
    folder: TempDir,
    readings: TempDir,
}

impl Timer {
    pub fn new(binary: &Path, repeats: usize) -> Self {
        let [folder, readings] = [(); 2].map(|()| TempDir::new().unwrap());
        Self { binary: binary.into(), repeats, folder, readings }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.folder().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The binary within the meter. Once it has run, [`Self::reading`] gives its cost.
    pub fn command(&self, arguments: &str, memory_cap: u64) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", METER, "meter"]).arg(self.readings.path());
        command.arg((memory_cap / 1024).to_string()).arg(&self.binary).args(arguments.split(' '));
        command
    }

    pub fn reading(&self) -> Cost {
        let sum = |name: &str| -> f64 {
            let text = fs::read_to_string(self.readings.path().join(name)).unwrap();
            text.split_whitespace().map(|number| number.parse::<f64>().unwrap()).sum()
        };
        Cost { cpu_seconds: sum("cpu"), megabytes: sum("memory") * 1024.0 / 1e6 }
    }

    pub fn once(&self, arguments: &str) -> Finished {
        self.once_within(arguments, GIB)
    }

    pub fn once_within(&self, arguments: &str, memory_cap: u64) -> Finished {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.readings.path().join(name));
        let mut command = self.command(arguments, memory_cap);
        command.current_dir(self.folder()).env_clear().env("PATH", std::env::var("PATH").unwrap());
        command.stdin(Stdio::null()).stdout(fs::File::create(&stdout).unwrap());
        let status = command.stderr(fs::File::create(&stderr).unwrap()).status().unwrap().code();
        let [stdout, stderr] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
        Finished { status, stdout, stderr, cost: self.reading() }
    }

    /// Repeats commands that must succeed, and gives each one's last output with its median cost.
    /// They take turns, so that a change in the machine's load falls on all of them.
    pub fn medians<const N: usize>(&self, commands: [&str; N]) -> [Finished; N] {
        let mut runs = commands.map(|_| Vec::new());
        for _ in self.rounds() {
            for (arguments, runs) in commands.iter().zip(&mut runs) {
                runs.push(self.once(arguments).succeeded());
            }
        }
        runs.map(|mut runs| {
            let cost = median_cost(runs.iter().map(|run| run.cost));
            Finished { cost, ..runs.pop().unwrap() }
        })
    }

    pub fn rounds(&self) -> impl Iterator<Item = usize> {
        let began = Instant::now();
        (0..self.repeats).take_while(move |&round| round < 3 || began.elapsed() < PATIENCE)
    }
}

pub fn median_cost(costs: impl Iterator<Item = Cost>) -> Cost {
    let (seconds, megabytes) = costs.map(|cost| (cost.cpu_seconds, cost.megabytes)).unzip();
    Cost { cpu_seconds: median(seconds), megabytes: median(megabytes) }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
