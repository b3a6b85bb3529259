//! Python frames in cores of each version of CPython.

mod damage;
mod frames;
mod headers;
#[path = "../../../userspace/python/src/layout.rs"]
mod layout;
#[path = "../../../userspace/python/src/published.rs"]
mod published;
mod subject;
mod view;
