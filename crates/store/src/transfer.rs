//! Records in bulk, for backups.
