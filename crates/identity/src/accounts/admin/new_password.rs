//! Which new passwords are accepted.

use portcullis_api::Secret;

pub const MIN_PASSWORD_CHARACTERS: usize = 12;
/// bcrypt ignores whatever follows this many bytes.
pub const MAX_PASSWORD_BYTES: usize = 72;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PasswordFault {
    #[error("the password is longer than {MAX_PASSWORD_BYTES} bytes, and bcrypt would ignore the rest")]
    TooLong,
    #[error("the password holds a control character")]
    ControlCharacter,
    #[error("the password has fewer than {MIN_PASSWORD_CHARACTERS} characters")]
    TooShort,
    #[error("the password is the user's name")]
    SameAsName,
    #[error("the password is one character repeated")]
    OneCharacterRepeated,
}

pub fn check_new_password(name: &str, password: &str) -> Result<(), PasswordFault> {
    if password.len() > MAX_PASSWORD_BYTES {
        return Err(PasswordFault::TooLong);
    }
    if password.contains(char::is_control) {
        return Err(PasswordFault::ControlCharacter);
    }
    if password.chars().count() < MIN_PASSWORD_CHARACTERS {
        return Err(PasswordFault::TooShort);
    }
    let lowercase = Secret::from(password.to_lowercase());
    if lowercase.expose().trim() == name.to_lowercase() {
        return Err(PasswordFault::SameAsName);
    }
    let first = lowercase.expose().chars().next();
    if lowercase.expose().chars().all(|character| Some(character) == first) {
        return Err(PasswordFault::OneCharacterRepeated);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_password_is_not_one_that_a_guesser_tries_first() {
        for (password, fault) in [
            ("eleven-long", PasswordFault::TooShort),
            ("ééééééé-ééé", PasswordFault::TooShort),
            ("administrator ", PasswordFault::SameAsName),
            ("aaaaaaAAAAAA", PasswordFault::OneCharacterRepeated),
            ("            ", PasswordFault::OneCharacterRepeated),
        ] {
            assert_eq!(check_new_password("Administrator", password), Err(fault), "{password}");
        }
        assert_eq!(check_new_password("Administrator", "twelve--long"), Ok(()));
    }
}
