#![no_main]
acctrace_fuzz::fuzz!(acctrace_fuzz::TRACE);
