//! Why a command stops. The command line puts these into words.

use portcullis_api::Kind;
use portcullis_store::Error as StoreError;

#[derive(Debug)]
pub enum CommandError {
    /// The account's name breaks this rule for user names.
    InvalidName {
        rule: &'static str,
    },
    AccountExists {
        account: String,
        location: String,
    },
    NoSuchAccount {
        provider: String,
        account: String,
    },
    /// No provider has an account of this name, and no User has it.
    NoSuchPerson {
        name: String,
    },
    /// Several providers have an account of this name.
    Ambiguous {
        account: String,
        providers: Vec<String>,
    },
    /// The user name belongs to the Identity `owner`.
    NameTaken {
        user: String,
        owner: String,
    },
    /// Every name that `generate` tries is taken.
    NoFreeName {
        wanted: String,
    },
    /// The Identity is left from an earlier account, and its User also logs in as `other_identity`.
    UserIsShared {
        identity: String,
        user: String,
        other_identity: String,
    },
    /// The new account would get the rights of the name's last holder.
    AccountWouldInherit(Rights),
    /// Whoever logs in with the released name would get the rights of its last holder.
    LoginWouldInherit(Rights),
    /// The next login would get the UID and the consents of the name's last holder.
    UserStillExists {
        user: String,
    },
    /// The reservation is all that keeps this User's tokens from working.
    RemovalUnfinished {
        user: String,
    },

    Read {
        kind: Kind,
        name: String,
        cause: StoreError,
    },
    List(StoreError),
    Write {
        kind: Kind,
        name: String,
        cause: StoreError,
    },
    Delete {
        kind: Kind,
        name: String,
        cause: StoreError,
    },
    /// Someone else wrote first on every attempt.
    KeepsChanging {
        kind: Kind,
        name: String,
    },
    /// A password file or a role binding could not be read or written.
    Cluster(Box<dyn std::error::Error + Send + Sync>),
}

/// What is bound to a user name.
#[derive(Debug)]
pub struct Rights {
    pub user: String,
    pub groups: Vec<String>,
    /// A description of each role binding.
    pub bindings: Vec<String>,
}
