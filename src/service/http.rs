//! Outgoing requests, for the client and the webhook.

use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

pub(super) fn is_loopback(url: &ureq::http::Uri) -> bool {
    matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// For requests to `url`. It follows no redirect, and trusts the system's authorities, or those in `SSL_CERT_FILE`.
pub(super) fn agent(url: &str, patience: Duration) -> ureq::Agent {
    let mut config =
        ureq::Agent::config_builder().max_redirects(0).http_status_as_error(false).timeout_global(Some(patience));
    let url: ureq::http::Uri = url.parse().unwrap_or_default();
    if is_loopback(&url) {
        config = config.proxy(None);
    }
    if url.scheme_str() == Some("https") {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        #[expect(deprecated, reason = "the other provider takes minutes to build, and NATS uses this one")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
            .unversioned_rustls_crypto_provider(Arc::new(provider));
        config = config.tls_config(tls.build());
    }
    config.build().into()
}
