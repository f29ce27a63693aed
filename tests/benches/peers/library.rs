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

impl Mpi {
    /// Takes the prefix that `variable` names, or else installs `package` from conda-forge.
    fn prepare(variable: &str, package: &str) -> Self {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let prefix = std::env::var_os(variable).map(PathBuf::from).unwrap_or_else(|| {
            let prefix = directory.join(package);
            if !prefix.join("bin/mpiexec").exists() {
                eprintln!("Installing {package} with micromamba, since {variable} is not set");
                let flags = ["create", "-y", "--override-channels", "-c", "conda-forge", "-p"];
                run(Command::new("micromamba").args(flags).arg(&prefix).arg(format!("{package}=5")));
            }
            prefix
        });
        let rank_program = directory.join(format!("{package}-rank"));
        let mut compiler = Command::new(prefix.join("bin/mpicc"));
        // conda-forge's wrappers would call conda-forge's compiler.
        compiler.envs([("OMPI_CC", "cc"), ("MPICH_CC", "cc")]);
        compiler.args(["-O2", "-Wall", "-Werror", concat!(env!("CARGO_MANIFEST_DIR"), "/rank.c")]);
        run(compiler.arg(format!("-Wl,-rpath,{}/lib", prefix.display())).arg("-o").arg(&rank_program));
        Self { prefix, rank_program }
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
        command.arg(&self.rank_program).arg(socket);
        // Otherwise they map and unmap their temporary buffers in every large call.
        command.envs([("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "4000000000")]);
        command
    }
}

impl Library {
    /// MPICH never yields, so with more ranks than cores it takes milliseconds a call and is left out.
    pub fn peers(ranks: u32) -> Vec<Self> {
        let mpich =
            (ranks as usize <= cores().len()).then(|| Self::Mpich(Mpi::prepare("MPICH_PREFIX", "mpich")));
        [Self::OpenMpi(Mpi::prepare("OPEN_MPI_PREFIX", "openmpi"))].into_iter().chain(mpich).collect()
    }

    pub fn name(&self) -> String {
        match self {
            Self::Ringtune => "ringtune".into(),
            Self::OpenMpi(mpi) => format!("Open MPI {}", mpi.version()),
            Self::Mpich(mpi) => format!("MPICH {}", mpi.version()),
        }
    }

    /// What starts `ranks` ranks that take requests from `socket`. Each has a core if there are enough.
    pub fn commands(&self, ranks: u32, transport: Transport, socket: &Path) -> Vec<Command> {
        let (is_tcp, is_crowded) = (transport == Transport::Tcp, ranks as usize > cores().len());
        let binding = if is_crowded { "--bind-to none" } else { "--bind-to core" };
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
                let crowding = if is_crowded { "--oversubscribe --mca mpi_yield_when_idle 1" } else { "" };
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
        }
    }
}
