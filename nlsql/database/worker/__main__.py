"""Where a worker process starts. Run with -c, it would pass for a doctest to pyspark."""

import gc
import os
import signal

if __name__ == "__main__":
    # Windows ignores start_new_session, and sends Ctrl-C to every process on the console.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Collecting would only walk the same objects over and over, for each import, table or batch.
    gc.set_threshold(200_000)
    # Spark's transport would log over the live view.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    from nlsql.database.worker.main import main

    main()
