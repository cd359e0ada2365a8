//! What a submission cannot do to the service.
