//! The iotrace trace format.
