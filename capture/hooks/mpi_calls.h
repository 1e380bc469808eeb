#pragma once

// MPI passes messages through shared memory, where no system call shows them. To tell a race between ranks from work
// that an MPI_Barrier orders, the recorder needs to know when such a call returned.

namespace hsarr::capture {

// Redirects the calls through which a rank may hear from others. False if there are none, or some stay unseen.
bool watch_mpi_calls() noexcept;

}  // namespace hsarr::capture
