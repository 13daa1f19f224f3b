//! What a server presents before it is trusted.
