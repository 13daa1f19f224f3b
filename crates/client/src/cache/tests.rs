use super::*;
use keyring_core::{Error, mock};
use serde_json::json;

const REFRESH_TOKEN: &str = "refresh-hunter2";

fn key() -> SessionKey {
    let url = "https://a.example".to_owned();
    SessionKey { server: url.clone(), issuer: url, user: "me".to_owned(), account: None, member: None, folder: None }
}

/// Its token is larger than a credential on Windows can be.
fn session() -> Session {
    let url = key().issuer;
    let issuer = json!({"url": url, "tokenEndpoint": url, "revocationEndpoint": url, "userinfoEndpoint": url});
    let time = "2026-01-01T00:00:00Z";
    let access = "a".repeat(4000);
    let tokens =
        json!({"access": access, "refresh": REFRESH_TOKEN, "obtained": time, "renewAt": time, "expires": time});
    Session::new(key().user, serde_json::from_value(issuer).unwrap(), serde_json::from_value(tokens).unwrap())
}

fn file_in<'a>(key: &'a SessionKey, folder: &Path, keyring: Option<Keyring>) -> SessionFile<'a> {
    SessionFile::among(key, vec![folder.join("sessions")], keyring).unwrap()
}

fn mock_keyring() -> Option<Keyring> {
    Some(Keyring(mock::Store::new().unwrap()))
}

async fn log_in(file: &SessionFile<'_>) {
    file.lock().await.unwrap().start(&mut session()).unwrap();
}

fn read(file: &SessionFile<'_>) -> Box<Session> {
    let Cached::Session(session) = file.read().unwrap() else { panic!("there is no session") };
    session
}

fn is_readable(file: &SessionFile<'_>) -> bool {
    fs::read_to_string(&file.path).unwrap().contains(REFRESH_TOKEN)
}

async fn keeps_one_key_for_as_long_as_the_session(keyring: Option<Keyring>) {
    let folder = tempfile::tempdir().unwrap();
    let key = key();
    let file = file_in(&key, folder.path(), keyring);
    let has_key = |name: &str| file.keyring.as_ref().unwrap().key(name).unwrap().is_some();
    log_in(&file).await;
    let first = file.key_name().unwrap();
    assert!(has_key(&first) && !is_readable(&file));

    let mut renewed = read(&file);
    renewed.tokens.access = "renewed".into();
    file.lock().await.unwrap().write(&renewed).unwrap();
    assert_eq!(read(&file).tokens.access.expose(), "renewed");
    assert!(file.key_name().unwrap() == first && !is_readable(&file));

    log_in(&file).await;
    let second = file.key_name().unwrap();
    assert!(!has_key(&first) && has_key(&second));
    file.lock().await.unwrap().remove().unwrap();
    assert!(!has_key(&second) && matches!(file.read(), Ok(Cached::Missing)));
}

#[tokio::test]
async fn a_keyring_holds_one_key_for_as_long_as_the_session() {
    keeps_one_key_for_as_long_as_the_session(mock_keyring()).await;
}

#[cfg(any(target_os = "macos", windows))]
#[tokio::test]
async fn the_systems_own_keyring_does_so_too() {
    keeps_one_key_for_as_long_as_the_session(Keyring::of_this_system()).await;
}

#[tokio::test]
async fn a_keyring_out_of_reach_is_an_error_and_a_lost_key_or_an_altered_file_is_damage() {
    let folder = tempfile::tempdir().unwrap();
    let key = key();
    let file = file_in(&key, folder.path(), mock_keyring());
    log_in(&file).await;
    let entry = file.keyring.as_ref().unwrap().entry(&file.key_name().unwrap()).unwrap();
    entry.as_any().downcast_ref::<mock::Cred>().unwrap().set_error(Error::NoStorageAccess("locked".into()));
    let over_ssh = file_in(&key, folder.path(), None);
    for refused in [file.read(), over_ssh.read()] {
        assert!(refused.err().unwrap().to_string().contains("log in again: portcullis login https://a.example"));
    }
    assert_eq!(read(&file).user, "me");

    let whole = fs::read_to_string(&file.path).unwrap();
    fs::write(&file.path, whole.replace(r#""sealed":""#, r#""sealed":"AAAA"#)).unwrap();
    assert!(matches!(file.read(), Ok(Cached::Damaged)));
    fs::write(&file.path, whole).unwrap();
    entry.delete_credential().unwrap();
    assert!(matches!(file.read(), Ok(Cached::Damaged)));
}

#[tokio::test]
async fn a_session_from_ssh_stays_a_plain_file_that_the_desktop_can_use_too() {
    let folder = tempfile::tempdir().unwrap();
    let key = key();
    let over_ssh = file_in(&key, folder.path(), None);
    log_in(&over_ssh).await;
    let on_desktop = file_in(&key, folder.path(), mock_keyring());
    on_desktop.lock().await.unwrap().write(&read(&on_desktop)).unwrap();
    assert_eq!(read(&over_ssh).tokens.refresh.expose(), REFRESH_TOKEN);
}

#[tokio::test]
async fn the_recorded_folder_counts_only_while_it_holds_the_session() {
    let folder = tempfile::tempdir().unwrap();
    let recorded = folder.path().join("shell/sessions");
    let key = SessionKey { folder: Some(recorded.display().to_string()), ..key() };
    let in_editor = || file_in(&key, &folder.path().join("editor"), None);
    assert_eq!(in_editor().folder, folder.path().join("editor/sessions"));
    log_in(&in_editor()).await;
    log_in(&file_in(&self::key(), &folder.path().join("shell"), None)).await;
    assert_eq!(in_editor().folder, recorded);
}

#[tokio::test]
async fn a_second_process_waits_for_the_lock() {
    let folder = tempfile::tempdir().unwrap();
    let key = key();
    let file = file_in(&key, folder.path(), None);
    let held = file.lock().await.unwrap();
    assert!(tokio::time::timeout(3 * LOCK_POLL_INTERVAL, file.lock()).await.is_err());
    drop(held);
    assert!(file.lock().await.is_ok());
}

#[tokio::test]
async fn fuzzed_files_give_only_their_owners_session_and_a_sealed_one_only_unaltered() {
    let folder = tempfile::tempdir().unwrap();
    let key = key();
    let file = file_in(&key, folder.path(), mock_keyring());
    let mut short = session();
    short.tokens.access = "access".into();
    let plain = short.to_bytes().unwrap();
    file.lock().await.unwrap().start(&mut short).unwrap();
    let sealed = fs::read(&file.path).unwrap();
    portcullis_fuzz::fuzz(600, &[&plain, &sealed], "null|1|2|9999|A", |bytes| {
        fs::write(&file.path, bytes).unwrap();
        let Cached::Session(session) = file.read().ok()? else { return None };
        assert!(session.user == key.user && session.issuer.url == key.issuer && !session.tokens.access.is_empty());
        let written = serde_json::to_vec(&session).unwrap();
        assert!(session.file_key.is_none() || written == plain);
        assert_eq!(serde_json::from_slice::<Session>(&written).unwrap().to_bytes().unwrap(), written);
        Some((session.file_key.is_some(), written == plain))
    });
}
