//! Each identity provider.
