//! Protobuf bodies and server-side apply.
