//! `portcullis user`.
