//! The table of causes. To add one, add an entry here and say what shows it.

use std::fmt;

use serde::{Deserialize, Serialize};

ringtune_core::named_enum! {
    /// How grave a finding is.
    pub enum Severity as "severity" {
        /// The job runs, but slower or less safely than it could.
        Warning | "warn",
        /// The job fails or hangs.
        Error,
    }
}

/// Each entry is `Variant = "code", default severity, "default advice";`.
macro_rules! causes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $severity:ident, $advice:literal;)+) => {
        /// A kind of fault. It is written as its [`name`](Self::name).
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(rename_all = "kebab-case")]
        pub enum FindingCode {
            $($(#[$doc])* $variant,)+
        }

        impl FindingCode {
            /// The name used in JSON and messages.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            /// The name as the reason of a Kubernetes condition.
            pub const fn reason(self) -> &'static str {
                match self { $(Self::$variant => stringify!($variant),)+ }
            }

            /// How grave it is, unless the evidence shows otherwise.
            pub const fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)+ }
            }

            /// What to do, unless the evidence suggests something more exact.
            pub const fn advice(self) -> &'static str {
                match self { $(Self::$variant => $advice,)+ }
            }
        }

        #[test]
        fn each_code_is_written_as_its_name() {
            $(assert_eq!(serde_json::json!(FindingCode::$variant), $name);)+
        }
    };
}

causes! {
    /// Data travels over TCP sockets.
    SocketFallback = "socket-fallback", Warning,
        "NCCL found no RDMA device. Check `ibv_devinfo` in the container, and give the job /dev/infiniband or its \
         cloud's network plugin. On a cluster with plain Ethernet this is expected.";
    /// Network traffic is copied through host memory.
    GdrOff = "gdr-off", Warning,
        "Load nvidia-peermem, or use the open driver with DMA-BUF. Each GPU also needs a NIC behind its own PCIe \
         switch: `ringtune topo` shows that, and a virtual machine needs NCCL_TOPO_FILE to know it.";
    /// GPUs of one host do not reach each other directly.
    P2pOff = "p2p-off", Warning,
        "Let every rank see all of the host's GPUs, in one container, and check `nvidia-smi topo -p2p r`. \
         This is expected of GeForce cards, and of GPUs on different sockets without NVLink.";
    /// `/dev/shm` ran out.
    ShmTooSmall = "shm-too-small", Error,
        "Give /dev/shm 1 GiB or more. On Kubernetes, mount an emptyDir with `medium: Memory` there; \
         with Docker, pass --shm-size=1g.";
    /// NCCL chose an interface that other hosts cannot reach.
    WrongInterface = "wrong-interface", Error,
        "Set NCCL_SOCKET_IFNAME to the interface that joins the hosts, or exclude all private ones, \
         as in NCCL_SOCKET_IFNAME=^docker0,lo. A list of exclusions replaces NCCL's own, so it must name lo.";
    /// Ranks run different releases of NCCL, or the driver is too old for it.
    VersionMismatch = "version-mismatch", Error,
        "Run the same image on every node, and check LD_LIBRARY_PATH and LD_PRELOAD for a second libnccl.";
    /// A tuner was asked for and is not in effect.
    TunerNotLoaded = "tuner-not-loaded", Warning,
        "Check that the library in NCCL_TUNER_PLUGIN exists on every node, that `ldd` finds all it needs, \
         and that it supports this NCCL. NCCL 2.27.3 takes only a name on LD_LIBRARY_PATH, not a path.";
    /// A variable overrides the tuner, or differs between hosts.
    EnvOverride = "env-override", Warning,
        "Unset NCCL_ALGO and NCCL_PROTO, also in /etc/nccl.conf and ~/.nccl.conf.";
    /// LL128 is on without NCCL's check that it is safe.
    UnsafeProtocol = "unsafe-protocol", Warning,
        "Unset NCCL_PROTO: NCCL uses LL128 by itself where it is safe. An exclusion must name LL128 too.";
    /// All of a host's links are much slower than other hosts'.
    SlowHost = "slow-host", Warning,
        "Check its cables, ports and other traffic, or keep jobs off it.";
    /// The link between two hosts is much slower than comparable links.
    SlowLink = "slow-link", Warning,
        "Check the cables, ports and other traffic between the two hosts.";
    /// Ranks wait in a call that the culprits have not made or finished.
    CollectiveTimeout = "collective-timeout", Error,
        "Look at the culprit's stack and log. The other ranks only waited for it.";
    /// A rank's process is gone.
    RankDied = "rank-died", Error,
        "Look at the end of the culprit's log, and at its host's kernel log for the OOM killer.";
}

impl fmt::Display for FindingCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
