//! Runs ranks as processes: each is this test again, with the stand-in on its library path.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use ringtune_engine::cuda::cudarc::driver::{CudaContext, CudaStream, sys};
use ringtune_engine::{Communicator, Error, Options, Transport, UniqueId, cuda};
use ringtune_testkit::{Ended, Process, compile_c, stand_in_file};
use serde_json::Value;

/// One set of ranks.
#[derive(Clone)]
pub struct Job {
    pub ranks: u32,
    /// The stand-in's machine.
    pub machine: Value,
    pub options: Options,
    /// Each process runs this many ranks as threads.
    pub threads: u32,
    pub gpu_of: fn(u32) -> u32,
    /// A file of NCCL's XML that stands for the machine, or nothing.
    pub topology: &'static str,
    /// Whether a stub like the CUDA toolkit's is on the library path too.
    pub has_stub: bool,
    /// Where the ranks record their calls.
    pub watch_directory: Option<std::path::PathBuf>,
}

pub struct Rank {
    pub communicator: cuda::Communicator,
    pub stream: Arc<CudaStream>,
    pub host: Communicator,
}

thread_local! {
    /// Counts a test's jobs, so that a rank's process can tell which one it was started for.
    static JOBS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

impl Job {
    pub fn new(ranks: u32) -> Self {
        let mut options = Options::default();
        options.timeout = Duration::from_secs(120);
        Self {
            ranks,
            machine: serde_json::json!({}),
            options,
            threads: 1,
            gpu_of: |rank| rank,
            topology: "",
            has_stub: false,
            watch_directory: None,
        }
    }

    /// Runs `work` on every rank, and fails unless all of them succeed.
    pub fn run(&self, work: impl Fn(Rank) + Sync) {
        self.start(|rank| work(rank.unwrap())).into_iter().for_each(|ended| drop(ended.text()));
    }

    /// How each process ended. In a rank's own process, it is empty for the jobs before that rank's.
    pub fn start(&self, work: impl Fn(Result<Rank, Error>) + Sync) -> Vec<Ended> {
        let job = JOBS.replace(JOBS.get() + 1).to_string();
        let Ok(own) = std::env::var("TEST_RANK") else {
            return self.spawn(&job);
        };
        let [wanted, first, id] = own.split(' ').collect::<Vec<_>>()[..] else { panic!("{own}") };
        if wanted != job {
            return Vec::new();
        }
        let (first, id, work): (u32, UniqueId, _) = (first.parse().unwrap(), id.parse().unwrap(), &work);
        std::thread::scope(|scope| {
            for rank in first..first + self.threads {
                let id = &id;
                scope.spawn(move || work(self.connect(id, rank)));
            }
        });
        std::process::exit(0)
    }

    fn connect(&self, id: &UniqueId, rank: u32) -> Result<Rank, Error> {
        let (mut host, gpu) =
            (Communicator::connect(id, rank, self.ranks, &self.options)?, (self.gpu_of)(rank));
        let communicator = cuda::Communicator::new(&mut host, gpu, &self.options)?;
        Ok(Rank { communicator, stream: CudaContext::new(gpu as usize).unwrap().new_stream().unwrap(), host })
    }

    fn spawn(&self, job: &str) -> Vec<Ended> {
        let (id, libraries) = (UniqueId::local().unwrap(), tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(stand_in_file(), libraries.path().join("libcuda.so.1")).unwrap();
        if self.has_stub {
            let source = libraries.path().join("stub.c");
            std::fs::write(&source, "int cuInit(void) { return 34; }").unwrap();
            compile_c(source, &libraries.path().join("libcuda.so"), &["-shared", "-Wl,-soname,libcuda.so.1"]);
        }
        let test = std::thread::current().name().unwrap().to_owned();
        assert_ne!(
            test, "main",
            "a test learns its name from its thread, so --test-threads must be 2 or more"
        );
        let start = |first| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args(["--exact", "--nocapture", "--include-ignored", &test]);
            command.env("LD_LIBRARY_PATH", libraries.path()).env("STAND_IN", self.machine.to_string());
            command.env("RINGTUNE_TOPO_FILE", self.topology);
            command.env("RINGTUNE_WATCH_DIR", self.watch_directory.clone().unwrap_or_default());
            Process::start(command.env("TEST_RANK", format!("{job} {first} {id}")))
        };
        let processes: Vec<_> = (0..self.ranks).step_by(self.threads as usize).map(start).collect();
        processes.into_iter().map(Process::wait).collect()
    }
}

/// A job on peer access, one through host memory, and one through the proxy.
pub fn on_each_path(ranks: u32) -> [Job; 3] {
    [(Transport::Shm, true), (Transport::Shm, false), (Transport::Tcp, true)].map(|path| {
        let mut job = Job::new(ranks);
        (job.options.transport, job.options.peer_access) = path;
        job
    })
}

/// Holds the stream for a while, as compute would.
pub fn delay(stream: &CudaStream) {
    extern "C" fn sleep(_: *mut std::ffi::c_void) {
        std::thread::sleep(Duration::from_millis(150));
    }
    // SAFETY: the stream is live, and the function takes no argument.
    unsafe { sys::cuLaunchHostFunc(stream.cu_stream(), Some(sleep), std::ptr::null_mut()) }.result().unwrap();
}
