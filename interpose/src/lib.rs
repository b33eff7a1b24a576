//! libiotrace.so.
