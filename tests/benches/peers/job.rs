//! Running ranks of one library. Between requests they block on a socket, and so leave the cores to
//! the other libraries' ranks.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use ringtune_core::Transport;

use crate::library::Library;
use crate::request::TimingRequest;

const MAX_WAIT: Duration = Duration::from_secs(120);
/// With the rewriting and the barriers between its calls.
const SAMPLE_TIME: Duration = Duration::from_millis(8);

pub struct Job {
    processes: Vec<Child>,
    lines: Vec<BufReader<UnixStream>>,
}

impl Job {
    pub fn start(library: &Library, ranks: u32, transport: Transport) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let socket = directory.path().join("requests");
        let listener = UnixListener::bind(&socket).unwrap();
        listener.set_nonblocking(true).unwrap();
        let spawn = |mut command: Command| command.stdin(Stdio::null()).spawn().unwrap();
        let processes = library.commands(ranks, transport, &socket).into_iter().map(spawn).collect();
        let (mut job, start) = (Self { processes, lines: Vec::new() }, Instant::now());
        while job.lines.len() < ranks as usize {
            if let Ok((line, _)) = listener.accept() {
                line.set_read_timeout(Some(MAX_WAIT)).unwrap();
                job.lines.push(BufReader::new(line));
            } else {
                assert!(
                    start.elapsed() < MAX_WAIT && job.running() == job.processes.len(),
                    "a rank did not start"
                );
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        job
    }

    fn running(&mut self) -> usize {
        self.processes
            .iter_mut()
            .filter_map(|process| process.try_wait().ok())
            .filter(Option::is_none)
            .count()
    }

    /// The slowest rank's microseconds per call.
    pub fn time(&mut self, request: &TimingRequest) -> f64 {
        for line in &mut self.lines {
            line.get_mut().write_all(request.write().as_bytes()).unwrap();
        }
        let answer = |line: &mut BufReader<UnixStream>| {
            let mut text = String::new();
            line.read_line(&mut text).expect("a rank does not answer");
            text.trim().parse().expect("a rank has failed")
        };
        self.lines.iter_mut().map(answer).fold(0.0, f64::max)
    }

    /// Warms up with longer and longer runs, and returns how many calls last one sample.
    pub fn calibrate(&mut self, mut request: TimingRequest) -> u32 {
        request.calls = 1;
        // The first run of a row may connect, allocate and touch pages. If even its call is long, one is enough.
        if self.time(&request) > SAMPLE_TIME.as_secs_f64() * 1e6 / 4.0 && request.row.bytes > 1 << 20 {
            return 1;
        }
        loop {
            let start = Instant::now();
            self.time(&request);
            let needed = (f64::from(request.calls) * SAMPLE_TIME.div_duration_f64(start.elapsed())) as u32;
            if needed <= 2 * request.calls {
                return needed.max(request.calls);
            }
            request.calls = needed.min(16 * request.calls);
        }
    }

    /// The greatest peak resident size of the processes that were started directly.
    pub fn peak_bytes(&self) -> usize {
        let peak_kib = |process: &Child| -> Option<usize> {
            let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
            status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
        };
        self.processes.iter().map(|process| peak_kib(process).unwrap() << 10).max().unwrap()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.lines.clear();
        let start = Instant::now();
        while self.running() > 0 && start.elapsed() < Duration::from_secs(5) {
            std::thread::sleep(Duration::from_millis(5));
        }
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
