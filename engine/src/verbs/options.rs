//! The settings of RDMA. They are read from NCCL's variables, which clusters have set already.

use std::time::Duration;

use crate::Error;

/// How a communicator uses InfiniBand and RoCE.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RdmaOptions {
    /// Keeps [`Transport::Auto`](crate::Transport::Auto) from using RDMA. `NCCL_IB_DISABLE`.
    pub is_disabled: bool,
    /// The adapters that may be used, as in `mlx5_0,mlx5_1:1`. Each is a prefix, or after a leading `=`, a whole name.
    /// A leading `^` excludes them. `NCCL_IB_HCA`.
    pub adapters: Option<String>,
    /// On RoCE, the GID to use in place of a routable one of version 2. `NCCL_IB_GID_INDEX`.
    pub gid_index: Option<u8>,
    /// The traffic class. `NCCL_IB_TC`.
    pub traffic_class: u8,
    /// The service level. `NCCL_IB_SL`.
    pub service_level: u8,
    /// The index of InfiniBand's partition key. `NCCL_IB_PKEY`.
    pub partition_key_index: u8,
    /// A packet is sent again after 4.096 microseconds times 2 to this power. `NCCL_IB_TIMEOUT`; 20 by default.
    pub ack_timeout: u8,
    /// How often it is sent again before the connection fails. `NCCL_IB_RETRY_CNT`; 7 by default.
    pub retries: u8,
    /// Whether adapters reach GPU memory. By default they do where the two are close. `RINGTUNE_GPU_DIRECT`.
    pub gpu_direct: Option<bool>,
    /// What is wrong with one of the variables.
    pub(crate) problem: Option<String>,
}

impl Default for RdmaOptions {
    fn default() -> Self {
        Self {
            is_disabled: false,
            adapters: None,
            gid_index: None,
            traffic_class: 0,
            service_level: 0,
            partition_key_index: 0,
            ack_timeout: 20,
            retries: 7,
            gpu_direct: None,
            problem: None,
        }
    }
}

impl RdmaOptions {
    /// The defaults, changed by the NCCL variables that `variable` gives.
    ///
    /// A bad value only keeps a job off RDMA. NCCL tolerates such values, and the job may not need an adapter at all.
    #[doc(hidden)]
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let text = |name| variable(name).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let mut problem = None;
        // As in NCCL, a number may be hexadecimal, and -1 leaves the default.
        let mut number = |name, most: u64| {
            let text = text(name).filter(|text| text != "-1")?;
            let parsed =
                text.strip_prefix("0x").map_or(text.parse(), |digits| u64::from_str_radix(digits, 16));
            let number = parsed.ok().filter(|number| *number <= most);
            if number.is_none() {
                let range = if most == u64::MAX { String::new() } else { format!(" from 0 to {most}") };
                problem = Some(format!("{name} is {text:?}, which is not a number{range}"));
            }
            number.map(|number| u8::try_from(number).unwrap_or(u8::MAX))
        };
        let default = Self::default();
        Self {
            is_disabled: number("NCCL_IB_DISABLE", u64::MAX).is_some_and(|value| value != 0),
            adapters: text("NCCL_IB_HCA"),
            gid_index: number("NCCL_IB_GID_INDEX", 255),
            traffic_class: number("NCCL_IB_TC", 255).unwrap_or(default.traffic_class),
            service_level: number("NCCL_IB_SL", 15).unwrap_or(default.service_level),
            partition_key_index: number("NCCL_IB_PKEY", 255).unwrap_or(default.partition_key_index),
            // Clusters often set these two beyond what their fields on the wire hold. With the largest timeout, a lost
            // packet would be sent again only after hours.
            ack_timeout: number("NCCL_IB_TIMEOUT", u64::MAX)
                .filter(|power| *power <= 31)
                .unwrap_or(default.ack_timeout),
            retries: number("NCCL_IB_RETRY_CNT", u64::MAX).map_or(default.retries, |count| count.min(7)),
            gpu_direct: None,
            problem,
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        use ringtune_core::invalid::check_range;
        check_range("NCCL_IB_SL", self.service_level, 0..=15)?;
        check_range("NCCL_IB_TIMEOUT", self.ack_timeout, 0..=31)?;
        Ok(check_range("NCCL_IB_RETRY_CNT", self.retries, 0..=7)?)
    }

    /// About how long an adapter tries to deliver a packet. A timeout of 0 means for ever.
    pub(crate) fn retry_time(&self) -> Duration {
        match self.ack_timeout {
            0 => Duration::MAX,
            power => Duration::from_nanos(4096 << power) * (u32::from(self.retries) + 1),
        }
    }

    /// Whether [`Self::adapters`] allows this port.
    pub(super) fn allows(&self, device: &str, port: u8) -> bool {
        let Some(list) = &self.adapters else { return true };
        let (excludes, list) = list.strip_prefix('^').map_or((false, &**list), |rest| (true, rest));
        let (is_exact, list) = list.strip_prefix('=').map_or((false, list), |rest| (true, rest));
        let is_listed = list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(|entry| {
            let mut fields = entry.split(':');
            let (name, number) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
            (if is_exact { device == name } else { device.starts_with(name) })
                && (number.is_empty() || number.parse() == Ok(port))
        });
        is_listed != excludes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variables: &[(&str, &str)]) -> RdmaOptions {
        let find =
            |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string());
        let options = RdmaOptions::from_variables(find);
        options.check().unwrap();
        options
    }

    #[test]
    fn the_list_of_adapters_is_read_as_nccl_reads_it() {
        let ports = [("mlx5_1", 1), ("mlx5_1", 2), ("mlx5_10", 1), ("bnxt_re0", 1)];
        for (list, expected) in [
            ("", [true; 4]),
            ("mlx5", [true, true, true, false]),
            ("=mlx5_1", [true, true, false, false]),
            ("mlx5_1:2, bnxt,", [false, true, false, true]),
            ("^mlx5_1", [false, false, false, true]),
            ("^=mlx5_1:1:0", [false, true, true, true]),
        ] {
            let options = with(&[("NCCL_IB_HCA", list)]);
            assert_eq!(ports.map(|(device, port)| options.allows(device, port)), expected, "{list}");
        }
    }

    #[test]
    fn numbers_are_read_as_clusters_set_them_and_a_bad_one_is_named() {
        let set = [
            ("NCCL_IB_TC", "0x6a"),
            ("NCCL_IB_SL", " 3 "),
            ("NCCL_IB_GID_INDEX", "-1"),
            ("NCCL_IB_RETRY_CNT", "1000"),
            ("NCCL_IB_TIMEOUT", "3600"),
        ];
        assert_eq!(
            with(&set),
            RdmaOptions { traffic_class: 106, service_level: 3, ..RdmaOptions::default() }
        );
        for (name, value) in [("NCCL_IB_TC", "256"), ("NCCL_IB_SL", "16"), ("NCCL_IB_GID_INDEX", "three")] {
            assert!(with(&[(name, value)]).problem.unwrap().starts_with(name));
        }
    }
}
