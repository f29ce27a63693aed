//! The kernels, compiled by NVIDIA's own compiler.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;

use libloading::Library;

/// The engine's, and the agent's.
const SOURCES: [&str; 2] = [
    concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/collective.cu"),
    concat!(env!("CARGO_MANIFEST_DIR"), "/../agent/kernels/busy.cu"),
];

struct Nvrtc(Library, #[expect(dead_code, reason = "the compiler looks for it once it is loaded")] Library);

impl Nvrtc {
    fn load() -> Self {
        let wheel = ringtune_testkit::wheel("nvrtc-12.0.140");
        // SAFETY: these are NVIDIA's libraries.
        let open =
            |name: &str| unsafe { Library::new(wheel.join("nvidia/cuda_nvrtc/lib").join(name)) }.unwrap();
        let builtins = open("libnvrtc-builtins.so.12.0");
        Self(open("libnvrtc.so.12"), builtins)
    }

    /// Returns the log, and the output of this `kind`: `PTX` or `CUBIN`.
    fn compile(&self, path: &Path, options: &[&str], kind: &str) -> (String, Vec<u8>) {
        type Program = *mut c_void;
        type Texts = *const *const c_char;
        let text = |text: String| CString::new(text).unwrap();
        let source = text(std::fs::read_to_string(path).unwrap());
        let name = text(path.file_name().unwrap().display().to_string());
        let common =
            ["--std=c++17".to_owned(), format!("--include-path={}", path.parent().unwrap().display())];
        let options: Vec<_> =
            common.into_iter().chain(options.iter().map(|one| one.to_string())).map(text).collect();
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut program, none) = (std::ptr::null_mut(), std::ptr::null());
        // SAFETY: the types are those of nvrtc.h, and each buffer has the size that the library states.
        unsafe {
            let create = self.0.get::<extern "C" fn(
                *mut Program,
                *const c_char,
                *const c_char,
                c_int,
                Texts,
                Texts,
            ) -> c_int>("nvrtcCreateProgram");
            assert_eq!(create.unwrap()(&mut program, source.as_ptr(), name.as_ptr(), 0, none, none), 0);
            let compile = self.0.get::<extern "C" fn(Program, c_int, Texts) -> c_int>("nvrtcCompileProgram");
            let status = compile.unwrap()(program, options.len() as c_int, options.as_ptr());
            let fetch = |kind: &str| {
                let mut size = 0;
                self.0
                    .get::<extern "C" fn(Program, *mut usize) -> c_int>(&format!("nvrtcGet{kind}Size")[..])
                    .unwrap()(program, &mut size);
                let mut bytes = vec![0; size];
                self.0
                    .get::<extern "C" fn(Program, *mut u8) -> c_int>(&format!("nvrtcGet{kind}")[..])
                    .unwrap()(program, bytes.as_mut_ptr());
                bytes
            };
            let log =
                CStr::from_bytes_until_nul(&fetch("ProgramLog")).unwrap().to_string_lossy().into_owned();
            assert!(status == 0 && !log.to_lowercase().contains("warning"), "{log}");
            (log, fetch(kind))
        }
    }
}

mod wheel_suite {
    use super::*;

    #[test]
    #[ignore = "needs NVIDIA's NVRTC wheel"]
    fn the_embedded_ptx_is_what_the_sources_compile_to() {
        for source in SOURCES.map(Path::new) {
            let (_, ptx) = Nvrtc::load().compile(source, &["--gpu-architecture=compute_80"], "PTX");
            let ptx = CStr::from_bytes_until_nul(&ptx).unwrap().to_str().unwrap();
            let path = source.with_extension("ptx");
            if std::env::var_os("UPDATE_KERNELS").is_some() {
                std::fs::write(&path, ptx).unwrap();
            }
            let advice = "the PTX is stale; run: UPDATE_KERNELS=1 scripts/test --workspace --test kernels";
            assert!(std::fs::read_to_string(path).unwrap() == ptx, "{advice}");
        }
    }

    #[test]
    #[ignore = "needs NVIDIA's NVRTC wheel"]
    fn the_kernel_compiles_for_ampere_and_hopper_without_warnings_or_spills() {
        for (source, target) in SOURCES.into_iter().flat_map(|source| [(source, "sm_80"), (source, "sm_90")])
        {
            let options = [&format!("--gpu-architecture={target}"), "--ptxas-options=--verbose"];
            let (log, cubin) = Nvrtc::load().compile(Path::new(source), &options, "CUBIN");
            println!("{log}");
            assert!(cubin.starts_with(b"\x7fELF"));
            let spills: Vec<_> = log.lines().filter(|line| line.contains("spill")).collect();
            let is_clean = |line: &&str| {
                line.contains(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")
            };
            assert!(!spills.is_empty() && spills.iter().all(is_clean), "{log}");
        }
    }
}
