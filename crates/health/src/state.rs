//! The one verdict that `wait`, doctor and the console give. docs/status.md has it as a table.

use crate::{Finding, TOLERATED};
use portcullis_api::meta::Condition;
use portcullis_api::replica::StorageFault;
use portcullis_api::well_known::STOOD_DOWN;

/// Each text is the root cause.
#[derive(Clone, Debug, PartialEq)]
pub enum LoginState {
    /// There may be [`warnings`].
    Available,
    /// People can log in, and something is awaited within its deadline.
    Progressing(String),
    /// People can log in, and something needs a person.
    Degraded(String),
    Down(String),
    /// The cluster has another kind of login, as its admin asked.
    StoodDown,
    Unknown(String),
}

impl LoginState {
    pub const LEASE_UNREADABLE: &str = "the operator's Lease cannot be read, so its status may be out of date";

    /// From the conditions of a ClusterOperator whose operator is running.
    pub fn of(conditions: &[Condition]) -> Self {
        let find = |kind: &str| conditions.iter().find(|condition| condition.r#type == kind);
        let cause = |condition: &Condition| condition.message.lines().next().unwrap_or(&condition.reason).to_owned();
        let Some(available) = find("Available") else {
            return Self::Unknown("the operator has not reported yet".to_owned());
        };
        let degraded = find("Degraded").filter(|degraded| degraded.is_true() && !is_tolerated(degraded));
        let progressing = find("Progressing").filter(|progressing| progressing.is_true());
        match (available.status.as_str(), degraded, progressing) {
            ("False", ..) => Self::Down(cause(available)),
            ("True", Some(degraded), _) => Self::Degraded(cause(degraded)),
            ("True", None, Some(progressing)) => Self::Progressing(cause(progressing)),
            ("True", None, None) if available.reason == STOOD_DOWN => Self::StoodDown,
            ("True", None, None) => Self::Available,
            _ => Self::Unknown(cause(available)),
        }
    }

    /// Whatever the conditions say, when no operator keeps them current.
    pub fn unreported() -> Self {
        let cause = "the operator is not running, or cannot write to the cluster, so its status cannot be trusted";
        Self::Unknown(cause.to_owned())
    }

    /// Where status cannot tell, a replica can. A full etcd, for one, refuses the operator's writes too.
    #[must_use]
    pub fn or_replicas_word(self, fault: Option<&StorageFault>) -> Self {
        match (self, fault) {
            (Self::Unknown(_), Some(fault)) if fault.blocks_login() => Self::Down(Finding::from(fault).line()),
            (Self::Unknown(_), Some(fault)) => Self::Degraded(Finding::from(fault).line()),
            (state, _) => state,
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }

    /// `None` once the cluster has converged.
    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::Available | Self::StoodDown => None,
            Self::Progressing(cause) | Self::Degraded(cause) | Self::Down(cause) | Self::Unknown(cause) => Some(cause),
        }
    }
}

fn is_tolerated(condition: &Condition) -> bool {
    TOLERATED.contains(&condition.reason.as_str())
}

/// What is worth saying although it changes no verdict.
pub fn warnings(conditions: &[Condition]) -> Vec<String> {
    let is_warning = |condition: &&Condition| {
        condition.reason == STOOD_DOWN || (condition.r#type == "Degraded" && is_tolerated(condition))
    };
    conditions.iter().filter(is_warning).flat_map(|condition| condition.message.lines()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::LoginState::*;
    use super::*;
    use portcullis_api::replica::StorageFaultKind;

    #[test]
    fn the_gravest_condition_decides_and_a_warning_decides_nothing() {
        let cause = |kind: &str| kind.to_owned();
        for (statuses, reason, expected) in [
            (["True", "False", "False"], "AsExpected", Available),
            (["True", "False", "True"], crate::PROVIDER_DOWN, Available),
            (["True", "True", "True"], crate::CLAIM_IGNORED, Progressing(cause("Progressing"))),
            (["True", "True", "True"], "OAuthInvalid", Degraded(cause("Degraded"))),
            (["False", "False", "True"], crate::PROVIDER_DOWN, Down(cause("Available"))),
            (["True", "False", "False"], STOOD_DOWN, StoodDown),
            (["Unknown"; 3], "Unmanaged", Unknown(cause("Available"))),
        ] {
            let conditions = ["Available", "Progressing", "Degraded"].into_iter().zip(statuses);
            let conditions: Vec<_> =
                conditions.map(|(kind, status)| Condition::new(kind, status, reason, kind)).collect();
            assert_eq!(LoginState::of(&conditions), expected);
        }
    }

    #[test]
    fn one_replica_is_believed_only_where_status_cannot_tell() {
        let full = StorageFault::new(StorageFaultKind::EtcdFull, "");
        assert_eq!(LoginState::unreported().or_replicas_word(Some(&full)), Down(full.summary().to_owned()));
        assert_eq!(Available.or_replicas_word(Some(&full)), Available);
    }
}
