//! Variables of outer frames in registers that the ABI does not preserve.

use acctrace_values::History;

use crate::subject::{Stopped, Subject, ask, fits};

#[test]
fn a_register_counts_only_where_gcc_vouches_for_it() {
    let gone = "<optimised out>";
    for (build, whole, real) in
        [("gcc -O2", "15", "3.5"), ("gcc -O2 -fno-var-tracking", gone, gone)]
    {
        let subject = Subject::new("spared.c", build, 0, &[]);
        let core = subject.core(0);
        let mut stopped = Stopped::new(&core);
        let print = |stopped: &Stopped, function, name| {
            let command = format!("print {name}");
            let found = ask(&stopped.function(function), &mut History::default(), &command);
            if fits(&found, "!optimised out") { gone.into() } else { found }
        };
        assert_eq!(print(&stopped, "keeps", "whole"), whole, "{build}");
        assert_eq!(print(&stopped, "keeps", "real"), real, "{build}");
        assert_eq!(print(&stopped, "loses", "lost"), gone, "{build}");
        stopped.stack.entries[0].activation.as_mut().unwrap().is_signal_frame = true;
        assert_eq!(print(&stopped, "keeps", "whole"), gone, "{build}");
    }
}
