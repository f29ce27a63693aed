//! The tuner's certificate. Its files are looked at again now and then, so that renewing it needs no restart.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ringtune_core::Invalid;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A certificate chain and its private key, in PEM files.
pub struct Tls {
    files: [PathBuf; 2],
    loaded: Mutex<Loaded>,
}

struct Loaded {
    looked_at: Instant,
    texts: [Vec<u8>; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    /// Reads both, and checks that they belong together.
    pub fn from_files(certificate: PathBuf, key: PathBuf) -> Result<Self, Invalid> {
        let files = [certificate, key];
        let texts = read(&files)?;
        let loaded = Loaded { looked_at: Instant::now(), acceptor: acceptor(&texts)?, texts };
        Ok(Self { files, loaded: loaded.into() })
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if loaded.looked_at.elapsed() >= LOOK_EVERY {
            loaded.looked_at = Instant::now();
            if let Ok(texts) = read(&self.files)
                && texts != loaded.texts
            {
                match acceptor(&texts) {
                    Ok(acceptor) => loaded.acceptor = acceptor,
                    // One of the two may not have been replaced yet.
                    Err(invalid) => tracing::warn!("keeping the earlier certificate: {invalid}"),
                }
                loaded.texts = texts;
            }
        }
        loaded.acceptor.clone()
    }
}

fn read([certificate, key]: &[PathBuf; 2]) -> Result<[Vec<u8>; 2], Invalid> {
    let read = |flag, path: &Path| {
        std::fs::read(path)
            .map_err(|error| Invalid::new(flag, format!("cannot read {}: {error}", path.display())))
    };
    Ok([read("--tls-cert", certificate)?, read("--tls-key", key)?])
}

fn acceptor([certificate, key]: &[Vec<u8>; 2]) -> Result<TlsAcceptor, Invalid> {
    let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<Vec<_>, _>>().ok();
    let chain = chain
        .filter(|chain| !chain.is_empty())
        .ok_or_else(|| Invalid::new("--tls-cert", "holds no certificate in PEM form"))?;
    // The parser's own error could quote the key.
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| Invalid::new("--tls-key", "holds no unencrypted private key in PEM form"))?;
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| {
            Invalid::new("--tls-key", format!("cannot be used with that certificate: {error}"))
        })?;
    Ok(Arc::new(config).into())
}
