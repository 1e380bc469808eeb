#pragma once

// The processes of a test job. Rank 0 forks the others, and passes their messages on; with WITH_MPI, mpirun starts
// them. Make it before the runtime starts. This header serves HIP too, so it keeps to C++17.

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <vector>

#ifdef WITH_MPI
#include <mpi.h>
#endif

#include "tests/programs/scenario.h"

namespace hsarr::programs {

class World {
 public:
  World(const World&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }

#ifdef WITH_MPI
  World() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  ~World() { MPI_Finalize(); }

  void barrier() const { MPI_Barrier(MPI_COMM_WORLD); }

  template <typename T>
  std::vector<T> gather(const T& own) const {
    std::vector<T> all(size_);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
    return all;
  }
#else
  World() : size_(static_cast<int>(number_argument(2))) {
    for (int rank = 1; rank < size_ && rank_ == 0; ++rank) {
      int ends[2];
      REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
      if (fork() == 0) rank_ = rank;
      if (rank_ != 0) sockets_.clear();
      sockets_.push_back(ends[rank_ != 0]);
      close(ends[rank_ == 0]);
    }
  }
  ~World() {
    for (int status = 0; rank_ == 0 && ::wait(&status) > 0;) REQUIRE(status == 0);
  }

  void barrier() const { gather('.'); }

  template <typename T>
  std::vector<T> gather(const T& own) const {
    std::vector<T> all(size_, own);
    const auto receive = [](int socket, T* into, size_t count) {
      REQUIRE(recv(socket, into, count * sizeof(T), MSG_WAITALL) == static_cast<ssize_t>(count * sizeof(T)));
    };
    if (rank_ != 0) {
      REQUIRE(write(sockets_[0], &own, sizeof own) > 0);
      receive(sockets_[0], all.data(), all.size());
      return all;
    }
    for (int rank = 1; rank < size_; ++rank) receive(sockets_[rank - 1], &all[rank], 1);
    for (const int socket : sockets_) REQUIRE(write(socket, all.data(), all.size() * sizeof(T)) > 0);
    return all;
  }

  int socket() const { return sockets_[0]; }  // Between ranks 0 and 1.
#endif

 private:
  int rank_ = 0, size_ = 1;
  std::vector<int> sockets_;
};

}  // namespace hsarr::programs
