//! Gathers what a provider other than HTPasswd names, and checks the whole as a replica will read it.

use super::inputs::Saved;
use super::{Pass, Unusable, invalid};
use portcullis_api::config::{IdentityProvider, NameReference, RemoteConfig};
use portcullis_api::provider::External;
use portcullis_api::provider_options::Extras;
use portcullis_api::{Secret, kinds};
use portcullis_health::Reason;
use portcullis_pki::certificate::KeyedCertificate;
use portcullis_pki::{Error, Trust, tls};

#[derive(Default)]
struct References<'a> {
    section: &'static str,
    ca: Option<&'a NameReference>,
    client_secret: Option<&'a NameReference>,
    bind_password: Option<&'a NameReference>,
    client_pair: Option<&'a RemoteConfig>,
}

fn references<'a>(config: &'a IdentityProvider) -> Option<References<'a>> {
    let with_ca = |section, ca| References { section, ca, ..References::default() };
    let client = |section, ca, secret| References { client_secret: Some(secret), ..with_ca(section, ca) };
    let remote = |section, it: &'a RemoteConfig| References { client_pair: Some(it), ..with_ca(section, Some(&it.ca)) };
    match config.r#type.as_str() {
        "LDAP" => config.ldap.as_ref().map(|it| References {
            bind_password: Some(&it.bind_password).filter(|secret| !secret.name.is_empty()),
            ..with_ca("ldap", Some(&it.ca))
        }),
        "OpenID" => config.open_id.as_ref().map(|it| client("openID", Some(&it.ca), &it.client_secret)),
        "GitHub" => config.github.as_ref().map(|it| client("github", Some(&it.ca), &it.client_secret)),
        "GitLab" => config.gitlab.as_ref().map(|it| client("gitlab", Some(&it.ca), &it.client_secret)),
        "Google" => config.google.as_ref().map(|it| client("google", None, &it.client_secret)),
        "Keystone" => config.keystone.as_ref().map(|it| remote("keystone", &it.remote)),
        "BasicAuth" => config.basic_auth.as_ref().map(|it| remote("basicAuth", it)),
        "RequestHeader" => config.request_header.as_ref().map(|it| with_ca("requestHeader", Some(&it.ca))),
        _ => None,
    }
}

pub(super) fn settings(
    pass: &mut Pass<'_>,
    config: &IdentityProvider,
    extras: Extras,
    label: &str,
) -> Result<External, Unusable> {
    // An error would leave the last good settings in force, and those may be open too. These lack the client's
    // secret, so no replica of any release can log anyone in with them.
    if let Err(fault) = portcullis_providers::require_limited_audience(config, &extras) {
        invalid(
            pass,
            Reason::IdentityProviderInvalid,
            format!("{label}: {fault}; until then nobody can log in through it"),
        );
        return Ok(External { config: config.clone(), extras, ..External::default() });
    }
    let named = references(config).unwrap_or_default();
    let mut read = |kind, field: &str, object: &NameReference, entry: &str| {
        Saved::read(pass, kind, &format!("{}.{field}", named.section), &object.name, entry)
    };
    // All are read before any is judged, so that all are watched from the first pass.
    let ca = named.ca.filter(|ca| !ca.name.is_empty()).map(|ca| read(kinds::CONFIG_MAP, "ca", ca, "ca.crt"));
    let client_secret = named.client_secret.map(|it| read(kinds::SECRET, "clientSecret", it, "clientSecret"));
    let bind_password = named.bind_password.map(|it| read(kinds::SECRET, "bindPassword", it, "bindPassword"));
    let pair = named.client_pair.filter(|it| !it.tls_client_cert.name.is_empty() || !it.tls_client_key.name.is_empty());
    let pair = pair.map(|it| {
        let certificate = read(kinds::SECRET, "tlsClientCert", &it.tls_client_cert, "tls.crt");
        (certificate, read(kinds::SECRET, "tlsClientKey", &it.tls_client_key, "tls.key"))
    });

    let mut settings = External { config: config.clone(), extras, ..External::default() };
    if let Some(ca) = ca {
        settings.ca = ca?.certificates()?;
    }
    if let Some((certificate, key)) = pair {
        (settings.client_certificate, settings.client_key) = client_pair(&certificate?, &key?)?;
    }
    let mut warn = |saved: &Saved, consequence: &str| {
        invalid(
            pass,
            Reason::IdentityProviderSettingTidied,
            format!("{label}: {}: it ends in a newline, which is {consequence}", saved.place),
        );
    };
    if let Some(saved) = client_secret.transpose()? {
        let whole = saved.secret()?;
        settings.secret = whole.expose().trim_end_matches(['\r', '\n']).into();
        if settings.secret != whole {
            warn(&saved, "left out");
        }
    }
    if let Some(saved) = bind_password.transpose()? {
        settings.secret = saved.secret()?;
        if settings.secret.expose().ends_with('\n') {
            warn(&saved, "sent as part of the password");
        }
    }
    portcullis_providers::validate(&settings)?;
    Ok(settings)
}

fn client_pair(certificate: &Saved, key: &Saved) -> Result<(String, Secret), String> {
    let pair = KeyedCertificate { certificate: certificate.certificates()?, key: key.pem() };
    match tls::client(&Trust::default(), Some(&pair)) {
        Ok(_) => Ok((pair.certificate, pair.key.into())),
        Err(error @ Error::MalformedKey) => Err(format!("{}: {error}", key.place)),
        Err(_) => Err(format!("{}: it is not a usable key for the certificate in {}", key.place, certificate.place)),
    }
}
