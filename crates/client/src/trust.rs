//! The certificates that a tuner's must be signed by.

use std::sync::Arc;

use ringtune_core::Invalid;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const VARIABLE: &str = "RINGTUNE_CA_CERT";

/// The PEM text that `RINGTUNE_CA_CERT` holds or names. Text lets a pod take its CA from a Secret with no volume.
pub(crate) fn ca_certificate() -> Result<Option<String>, Invalid> {
    let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else { return Ok(None) };
    if let Some(text) = value.to_str().filter(|text| text.contains("-----BEGIN")) {
        return Ok(Some(text.into()));
    }
    let bytes = std::fs::read(&value)
        .map_err(|error| Invalid::new(VARIABLE, format!("cannot read {value:?}: {error}")))?;
    Ok(Some(String::from_utf8_lossy(&bytes).into()))
}

/// Plain HTTP can meet TLS only at a proxy, so it loads no roots of its own.
pub(crate) fn tls_config(is_secure: bool, ca_certificate: Option<&str>) -> Result<TlsConfig, Invalid> {
    let roots = match ca_certificate {
        _ if !is_secure => Vec::new(),
        Some(pem) => certificates(pem)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    if is_secure && roots.is_empty() {
        return Err(Invalid::new(VARIABLE, "is needed, since this system has no root certificates"));
    }
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .build())
}

fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, Invalid> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(roots) if roots.is_empty() => Err(Invalid::new(VARIABLE, "holds no certificate in PEM form")),
        Ok(roots) => Ok(roots),
        Err(error) => Err(Invalid::new(VARIABLE, format!("is not valid PEM: {error}"))),
    }
}

/// A failed request, with the remedy if the cause is TLS.
pub(crate) fn describe(error: &ureq::Error) -> String {
    let cause = match error {
        ureq::Error::Rustls(cause) => Some(cause),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    match cause {
        Some(cause @ rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
            format!("{cause}; name its CA's file in {VARIABLE}")
        }
        Some(cause @ rustls::Error::InvalidMessage(_)) => format!("{cause}; does it serve plain http://?"),
        _ => error.to_string(),
    }
}
