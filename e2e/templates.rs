//! Custom pages.
