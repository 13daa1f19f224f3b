use super::*;
use aws_lc_rs::hmac;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, ECDSA_P384_SHA384_FIXED_SIGNING, ECDSA_P521_SHA512_FIXED_SIGNING, EcdsaKeyPair,
    KeyPair,
};
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::URL_SAFE;
use serde_json::json;

const CLIENT_SECRET: &str = "client-secret";

fn token(base64: &GeneralPurpose, algorithm: &str, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let message = [json!({"alg": algorithm}), json!({"sub": "dana"})].map(|it| base64.encode(it.to_string())).join(".");
    format!("{message}.{}", base64.encode(sign(message.as_bytes())))
}

fn subject(token: &str, keys: &[Key]) -> Result<Option<String>, String> {
    Ok(verify_signature(token, keys, &CLIENT_SECRET.into())?.map(|claims| claims.text("sub").to_owned()))
}

#[test]
fn every_curve_is_verified_with_or_without_padding() {
    for (curve, algorithm, signing) in [
        ("P-256", "ES256", &ECDSA_P256_SHA256_FIXED_SIGNING),
        ("P-384", "ES384", &ECDSA_P384_SHA384_FIXED_SIGNING),
        ("P-521", "ES512", &ECDSA_P521_SHA512_FIXED_SIGNING),
    ] {
        let [pair, stranger] = [(); 2].map(|()| EcdsaKeyPair::generate(signing).unwrap());
        let point = &pair.public_key().as_ref()[1..];
        let (x, y) = point.split_at(point.len() / 2);
        for base64 in [URL_SAFE_NO_PAD, URL_SAFE] {
            let jwk = json!({"kty": "EC", "crv": curve, "x": base64.encode(x), "y": base64.encode(y)});
            let keys = [Key::from_jwk(&jwk).unwrap()];
            let subject_when = |pair: &EcdsaKeyPair, algorithm| {
                let sign = |message: &[u8]| pair.sign(&SystemRandom::new(), message).unwrap().as_ref().to_vec();
                subject(&token(&base64, algorithm, sign), &keys).unwrap()
            };
            assert_eq!(subject_when(&pair, algorithm).as_deref(), Some("dana"), "{curve}");
            assert_eq!((subject_when(&stranger, algorithm), subject_when(&pair, "RS256")), (None, None), "{curve}");
        }
    }
    assert_eq!(p521_coordinate("AQ").unwrap(), [&[0; 65][..], &[1]].concat());
}

#[test]
fn an_hmac_counts_only_with_the_client_secret_as_its_key() {
    let signed_with = |key: &[u8]| {
        let sign = |message: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message).as_ref().to_vec();
        token(&URL_SAFE_NO_PAD, "HS256", sign)
    };
    assert_eq!(subject(&signed_with(CLIENT_SECRET.as_bytes()), &[]), Ok(Some("dana".into())));

    let public_key = [7; 32];
    let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(public_key)});
    for key in [&public_key[..], b"", b"another secret"] {
        let fault = subject(&signed_with(key), &[Key::from_jwk(&jwk).unwrap()]).unwrap_err();
        assert!(fault.contains("its key is not our clientSecret"), "{fault}");
    }
    assert!(Key::from_jwk(&json!({"kty": "oct", "k": "c2VjcmV0"})).is_none());
}

#[test]
fn a_token_that_is_unsigned_or_encrypted_is_refused_with_advice() {
    assert!(subject(&token(&URL_SAFE_NO_PAD, "none", |_| Vec::new()), &[]).unwrap_err().contains("as RS256 does"));
    assert!(subject("e30.a2V5.aXY.dGV4dA.dGFn", &[]).unwrap_err().contains("not encrypt it"));
}

#[test]
fn claims_are_refused_only_where_the_token_may_be_for_another_login() {
    let check = |changes: &Value| {
        let usual = json!({"iss": "https://id.example", "aud": "us", "exp": 2000, "nonce": "n", "sub": "dana"});
        let mut claims: Claims = serde_json::from_value(usual).unwrap();
        claims.extend(serde_json::from_value(changes.clone()).unwrap());
        let expected = Expected { issuer: "https://id.example", client_id: "us", nonce: Some("n") };
        check_claims(&claims, &expected, Timestamp::from_second(1000).unwrap())
    };
    for changes in [
        json!({"aud": ["api", "us"]}),
        json!({"aud": ["api", "us"], "azp": "us"}),
        json!({"azp": null, "nbf": null}),
        json!({"exp": "2000", "nbf": "1000"}),
    ] {
        assert_eq!(check(&changes), Ok(()), "{changes}");
    }
    for (changes, advice) in [
        (json!({"iss": "https://id.example/"}), "set the option tokenIssuer"),
        (json!({"aud": ["api"], "azp": "us"}), "add the clientID to aud"),
        (json!({"aud": ["api", "us"], "azp": "api"}), "put our clientID in azp"),
        (json!({"exp": "800"}), "compare the clocks"),
        (json!({"exp": "inf"}), "has no expiry"),
        (json!({"nbf": "NaN"}), "is not valid yet"),
        (json!({"nonce": null}), "copy the nonce"),
    ] {
        assert!(check(&changes).is_err_and(|fault| fault.contains(advice)), "{changes}");
    }
}

/// Ed25519 needs no randomness, so every run fuzzes the same token and the same key.
fn fixed_token_and_key() -> (String, Value) {
    let pair = aws_lc_rs::signature::Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let jwk = json!({"kty": "OKP", "crv": "Ed25519", "use": "sig", "x": URL_SAFE_NO_PAD.encode(pair.public_key())});
    (token(&URL_SAFE_NO_PAD, "EdDSA", |message| pair.sign(message).as_ref().to_vec()), jwk)
}

#[test]
fn fuzzed_tokens_are_accepted_only_if_unaltered() {
    let (signed, jwk) = fixed_token_and_key();
    let keys = [Key::from_jwk(&jwk).unwrap()];
    let forged = ["none", "HS256", "ES512"].map(|algorithm| token(&URL_SAFE_NO_PAD, algorithm, |_| vec![0; 32]));
    portcullis_fuzz::fuzz_text(2000, &[&signed, &forged[0], &forged[1], &forged[2]], ".|==|e30|A", |text| {
        let verdict = subject(text, &keys);
        assert_eq!(matches!(verdict, Ok(Some(_))), text.trim_end_matches('=') == signed);
        assert_eq!(is_signed_by(text, &keys), text == signed);
        verdict.map_err(|fault| fault.chars().take(20).collect::<String>())
    });
}

#[test]
fn fuzzed_keys_verify_only_what_their_owner_signed() {
    let (signed, jwk) = fixed_token_and_key();
    let forged = ["RS256", "ES256", "ES512", "HS256"].map(|name| token(&URL_SAFE_NO_PAD, name, |_| vec![1; 64]));
    let seeds = [
        jwk.clone(),
        json!({"kty": "RSA", "n": "AMEB", "e": "AQAB", "kid": "a"}),
        json!({"kty": "EC", "crv": "P-256", "x": "AQ==", "y": "Ag"}),
        json!({"kty": "EC", "crv": "P-521", "x": "AQ", "y": "Ag", "alg": "ES512"}),
        json!({"kty": "OKP", "crv": "Ed25519", "x": "AQID"}),
    ];
    portcullis_fuzz::fuzz(3000, &seeds.map(|seed| seed.to_string()), "AAAA|____|enc|oct|P-384", |input| {
        let given: Value = serde_json::from_slice(input).ok()?;
        let keys = [Key::from_jwk(&given)?];
        assert!(!forged.iter().any(|token| is_signed_by(token, &keys)));
        let verifies = is_signed_by(&signed, &keys);
        assert!(!verifies || given["x"].as_str().unwrap().starts_with(jwk["x"].as_str().unwrap()));
        Some((given["kty"].to_string(), matches!(keys[0].material, Material::P521(_)), verifies))
    });
}

#[test]
fn fuzzed_claims_are_accepted_only_for_this_login() {
    let seeds = [
        r#"{"iss":"i","aud":"us","exp":2000,"nonce":"n","sub":"dana"}"#,
        r#"{"iss":"i","aud":["api","us"],"azp":"us","exp":"2000","nbf":999.5,"nonce":"n","sub":"dana"}"#,
    ];
    let expected = Expected { issuer: "i", client_id: "us", nonce: Some("n") };
    portcullis_fuzz::fuzz_text(5000, &seeds, r#"null|inf|NaN|e9|"azp":"api","#, |text| {
        let claims: Claims = serde_json::from_str(text).ok()?;
        let verdict = check_claims(&claims, &expected, Timestamp::from_second(1000).unwrap());
        if verdict.is_ok() {
            assert_eq!((claims.text("iss"), claims.text("nonce")), ("i", "n"));
            assert!(claims.get("aud").unwrap().to_string().contains("\"us\"") && !claims.text("sub").is_empty());
            let expires_at: f64 = claims.get("exp").unwrap().to_string().trim_matches('"').parse().unwrap();
            assert!(expires_at.is_finite() && expires_at >= 1000.0 - CLOCK_SKEW_SECONDS);
        }
        Some(verdict.map_err(|fault| fault.chars().take(12).collect::<String>()))
    });
}
