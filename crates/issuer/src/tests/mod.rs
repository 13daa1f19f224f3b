//! Whole flows through the real handlers, on two replicas, with a store in memory and a clock that each test moves.

mod accounts;
mod child_tokens;
mod codes;
mod consent;
mod device;
mod exchange_steps;
mod grants;
mod harness;
mod history;
mod hub_and_members;
mod invitations;
mod lifetimes;
mod login_methods;
mod mapping;
mod openid;
mod openshift_habits;
mod outages;
mod passkeys;
mod people_steps;
mod random_histories;
mod rechecks;
mod second_factors;
mod service_accounts;
mod sessions;
mod suspension;
mod workloads;
