//! ringtune's plugin: finding it, having NCCL load it, and steering it.

use std::path::{Path, PathBuf};

use ringtune_model::{
    Candidate, Invalid, NCCL_ALGORITHMS, NCCL_PROTOCOLS, NcclVersion, PLUGIN_FILE, Setting,
};

use super::library::{function, load};

/// What Cargo calls the file.
const BUILT_FILE: &str = "libringtune_nccl_plugin.so";
/// NCCL cuts a plugin's name off here.
const LONGEST_PATH: usize = 254;

/// The file that `RINGTUNE_NCCL_PLUGIN` names, or else the plugin beside this program or in its `../lib`.
pub fn find_plugin() -> Result<PathBuf, String> {
    if let Some(named) = std::env::var_os("RINGTUNE_NCCL_PLUGIN").filter(|path| !path.is_empty()) {
        return std::fs::canonicalize(&named)
            .map_err(|error| format!("RINGTUNE_NCCL_PLUGIN, {}: {error}", named.display()));
    }
    let program =
        std::env::current_exe().map_err(|error| format!("cannot find this program's file: {error}"))?;
    let places =
        [PLUGIN_FILE, BUILT_FILE, &format!("../lib/{PLUGIN_FILE}")].map(|name| program.with_file_name(name));
    places.iter().find_map(|place| place.canonicalize().ok()).ok_or_else(|| {
        format!(
            "{PLUGIN_FILE} is not beside {}; build it with `cargo build --release`, or name it in RINGTUNE_NCCL_PLUGIN",
            program.display()
        )
    })
}

/// Checks that the file loads here and is the plugin. NCCL would go on without it, and say nothing.
pub fn check_plugin(path: &Path) -> Result<(), String> {
    Plugin::open(path).map(drop)
}

/// The variables that make NCCL load `plugin`, and the plugin forward to the tuner that it displaces.
/// `current` gives a variable's value without them.
pub fn plugin_variables(
    plugin: &Path,
    version: Option<NcclVersion>,
    current: impl Fn(&str) -> Option<String>,
) -> Result<Vec<(String, String)>, Invalid> {
    let refuse = |problem: &str| Invalid::new(plugin.display().to_string(), problem);
    let path = plugin.to_str().ok_or_else(|| refuse("is not UTF-8 text"))?;
    let displaced =
        current("RINGTUNE_NEXT_TUNER").or_else(|| current("NCCL_TUNER_PLUGIN")).unwrap_or_default();
    let mut variables = vec![("RINGTUNE_NEXT_TUNER".into(), displaced)];
    if version.is_some_and(NcclVersion::opens_paths) && path.len() <= LONGEST_PATH {
        variables.push(("NCCL_TUNER_PLUGIN".into(), path.into()));
        return Ok(variables);
    }
    let directory =
        path.strip_suffix(&format!("/{PLUGIN_FILE}")).filter(|found| !found.contains([':', ';', '$']));
    let directory = directory.ok_or_else(|| {
        refuse(&format!(
            "must go on the library path, so it needs the name {PLUGIN_FILE} and no ':', ';' or '$'"
        ))
    })?;
    let earlier = current("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let library_path = earlier.map_or(directory.into(), |earlier| format!("{earlier}:{directory}"));
    variables
        .extend([("NCCL_TUNER_PLUGIN".into(), "ringtune".into()), ("LD_LIBRARY_PATH".into(), library_path)]);
    Ok(variables)
}

/// The plugin's steering functions. Opening the file that NCCL opens gives the same copy of them.
pub(super) struct Plugin {
    steer: extern "C" fn(u32),
    pub(super) watch: extern "C" fn(bool),
    offered: extern "C" fn() -> u32,
    observed: extern "C" fn() -> u32,
    pub(super) nodes: extern "C" fn() -> u32,
}

impl Plugin {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the fields' types follow the plugin's `steering` module.
        let bind = |library| unsafe {
            Ok(Self {
                steer: function(library, "ringtuneSteer")?,
                watch: function(library, "ringtuneWatch")?,
                offered: function(library, "ringtuneOffered")?,
                observed: function(library, "ringtuneObserved")?,
                nodes: function(library, "ringtuneNodes")?,
            })
        };
        load(path).and_then(bind).map_err(|problem| format!("the plugin does not load: {problem}"))
    }

    pub(super) fn steer(&self, candidate: Option<Candidate>) {
        let word = |Candidate { algorithm, protocol, channels, .. }| {
            let algorithm = NCCL_ALGORITHMS.iter().position(|one| *one == algorithm)?;
            let protocol =
                NCCL_PROTOCOLS.iter().position(|one| Some(*one) == protocol).unwrap_or(u8::MAX.into());
            Some(u32::from_le_bytes([algorithm as u8, protocol as u8, channels.unwrap_or(0) as u8, 1]))
        };
        (self.steer)(candidate.and_then(word).unwrap_or(0));
    }

    pub(super) fn offered(&self) -> Vec<Candidate> {
        let all = NCCL_ALGORITHMS.into_iter().flat_map(|algorithm| {
            NCCL_PROTOCOLS.map(|protocol| Candidate { protocol: Some(protocol), ..Candidate::new(algorithm) })
        });
        let bits = (self.offered)();
        all.enumerate().filter(|(bit, _)| bits & (1 << bit) != 0).map(|(_, choice)| choice).collect()
    }

    /// The setting that ran, as a word that [`setting_in`] reads.
    pub(super) fn observed(&self) -> u32 {
        (self.observed)()
    }
}

pub(super) fn setting_in(word: u32) -> Option<Setting> {
    let [algorithm, protocol, channels, 1] = word.to_le_bytes() else {
        return None;
    };
    Some(Setting {
        algorithm: *NCCL_ALGORITHMS.get(usize::from(algorithm))?,
        protocol: *NCCL_PROTOCOLS.get(usize::from(protocol))?,
        channels: channels.into(),
        chunk_bytes: None,
        settings: Default::default(),
    })
}
