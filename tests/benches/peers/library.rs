//! The contenders: how each is installed, and the flags that are fair to it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use ringtune_engine::{Transport, UniqueId};

use crate::rank::cores;

pub enum Library {
    Ringtune,
    OpenMpi(Mpi),
    Mpich(Mpi),
    IntelMpi(Mpi),
}

pub struct Mpi {
    prefix: PathBuf,
    rank_program: PathBuf,
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The prefix that `variable` names, or else one that `install` has filled.
fn find_or_install(variable: &str, package: &str, install: impl FnOnce(&Path)) -> PathBuf {
    std::env::var_os(variable).map(PathBuf::from).unwrap_or_else(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join(package);
        if !prefix.join("bin/mpiexec").exists() {
            eprintln!("Installing {package}, since {variable} is not set");
            install(&prefix);
        }
        prefix
    })
}

impl Mpi {
    fn from_conda_forge(variable: &str, package: &str) -> Self {
        let prefix = find_or_install(variable, package, |prefix| {
            let flags = ["create", "-y", "--override-channels", "-c", "conda-forge", "-p"];
            run(Command::new("micromamba").args(flags).arg(prefix).arg(format!("{package}=5")));
        });
        Self::compile(package, &prefix, &prefix, "-lmpi")
    }

    /// Intel's wheel has no headers, but keeps MPICH's binary interface.
    fn from_intel(mpich: &Self) -> Self {
        let prefix = find_or_install("INTEL_MPI_PREFIX", "impi-rt", |prefix| {
            run(Command::new("python3").args(["-m", "venv"]).arg(prefix));
            run(Command::new(prefix.join("bin/pip")).args(["install", "impi-rt==2021.19.*"]));
        });
        Self::compile("impi-rt", &prefix, &mpich.prefix, "-l:libmpi.so.12")
    }

    fn compile(package: &str, prefix: &Path, headers: &Path, library: &str) -> Self {
        let rank_program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{package}-rank"));
        let mut compiler = Command::new("cc");
        compiler.args(["-O2", "-Wall", "-Werror", concat!(env!("CARGO_MANIFEST_DIR"), "/rank.c"), library]);
        compiler.arg("-I").arg(headers.join("include")).arg("-L").arg(prefix.join("lib"));
        run(compiler.arg(format!("-Wl,-rpath,{}/lib", prefix.display())).arg("-o").arg(&rank_program));
        Self { prefix: prefix.into(), rank_program }
    }

    fn version(&self) -> String {
        let text = run(Command::new(self.prefix.join("bin/mpiexec")).arg("--version"));
        let number =
            text.split_whitespace().find(|word| word.starts_with(|letter: char| letter.is_ascii_digit()));
        number.unwrap_or("?").into()
    }

    fn launcher(&self, ranks: u32, flags: &[&str], socket: &Path) -> Command {
        let mut command = Command::new(self.prefix.join("bin/mpiexec"));
        command
            .args(["-n", &ranks.to_string()])
            .args(flags.iter().flat_map(|flags| flags.split_whitespace()));
        command.arg(&self.rank_program).arg(socket).arg(cores().len().to_string());
        // Otherwise they map and unmap their temporary buffers in every large call.
        command.envs([("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "4000000000")]);
        command
    }
}

impl Library {
    /// Installs the MPI libraries. Intel's exists only for x86-64.
    pub fn peers() -> Vec<Self> {
        let mpich = Mpi::from_conda_forge("MPICH_PREFIX", "mpich");
        let intel = cfg!(target_arch = "x86_64").then(|| Self::IntelMpi(Mpi::from_intel(&mpich)));
        let open = Self::OpenMpi(Mpi::from_conda_forge("OPEN_MPI_PREFIX", "openmpi"));
        intel.into_iter().chain([open, Self::Mpich(mpich)]).collect()
    }

    /// MPICH never yields, so with more ranks than cores it takes milliseconds a call.
    pub fn can_race(&self, ranks: u32) -> bool {
        !matches!(self, Self::Mpich(_)) || ranks as usize <= cores().len()
    }

    pub fn name(&self) -> String {
        match self {
            Self::Ringtune => "ringtune".into(),
            Self::OpenMpi(mpi) => format!("Open MPI {}", mpi.version()),
            Self::Mpich(mpi) => format!("MPICH {}", mpi.version()),
            Self::IntelMpi(mpi) => format!("Intel MPI {}", mpi.version()),
        }
    }

    /// What starts `ranks` ranks that take requests from `socket`. Each is bound to a core.
    pub fn commands(&self, ranks: u32, transport: Transport, socket: &Path) -> Vec<Command> {
        let (is_tcp, is_crowded) = (transport == Transport::Tcp, ranks as usize > cores().len());
        let binding = if is_crowded {
            "--map-by core:OVERSUBSCRIBE --bind-to core:overload-allowed"
        } else {
            "--bind-to core"
        };
        match self {
            Self::Ringtune => {
                let id = UniqueId::local().unwrap().to_string();
                let start = |rank: u32| {
                    let mut command = Command::new(std::env::current_exe().unwrap());
                    command.args([OsStr::new("rank"), socket.as_os_str()]).arg(&id);
                    command.args([rank.to_string(), ranks.to_string(), transport.to_string()]);
                    command
                };
                (0..ranks).map(start).collect()
            }
            Self::OpenMpi(mpi) => {
                let path = if is_tcp { "self,tcp --mca btl_tcp_if_include lo" } else { "self,sm" };
                let crowding = if is_crowded { "--mca mpi_yield_when_idle 1" } else { "" };
                let flags = ["--allow-run-as-root --mca pml ob1 --mca btl", path, binding, crowding];
                vec![mpi.launcher(ranks, &flags, socket)]
            }
            Self::Mpich(mpi) => {
                let mut command = mpi.launcher(ranks, &[binding], socket);
                if is_tcp {
                    command.envs([("MPIR_CVAR_NOLOCAL", "1"), ("MPIR_CVAR_CH4_NETMOD", "ofi")]);
                    command.envs([("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo")]);
                }
                vec![command]
            }
            Self::IntelMpi(mpi) => {
                // It binds its ranks, and yields when they are crowded, by itself.
                let mut command = mpi.launcher(ranks, &["-bootstrap fork -hosts 127.0.0.1"], socket);
                command
                    .env("I_MPI_ROOT", &mpi.prefix)
                    .envs([("I_MPI_HYDRA_IFACE", "lo"), ("I_MPI_FABRICS", "shm")]);
                if is_tcp {
                    command.envs([("I_MPI_FABRICS", "ofi"), ("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo")]);
                    // Otherwise its collectives use shared memory whatever the fabric.
                    command.env("I_MPI_COLL_INTRANODE", "pt2pt");
                }
                vec![command]
            }
        }
    }
}
