! OpenACC as GCC compiles it. Each part is checked against the host's own result.
program offload
  implicit none
  integer, parameter :: n = 48
  integer :: grid(n, n), rows(n), scratch(8), total, i, j
  real(8) :: x(n), y(n)

  !$acc data copyout(grid, rows)
  !$acc parallel loop gang num_gangs(3) private(total)
  do j = 1, n
    total = 0
    !$acc loop worker reduction(+:total)
    do i = 1, n
      grid(i, j) = i * j
      total = total + i * j
    end do
    rows(j) = total
  end do
  !$acc end data
  if (any(rows /= sum(grid, 1)) .or. grid(n, n) /= n * n) error stop 'gangs and workers'

  total = 0
  !$acc parallel loop num_gangs(3) private(scratch) reduction(+:total)
  do i = 1, n
    scratch = [(i + j, j = 1, 8)]
    total = total + scratch(mod(i, 8) + 1)
  end do
  if (total /= sum([(i + mod(i, 8) + 1, i = 1, n)])) error stop 'private arrays'

  !$acc data copyout(x, y)
  !$acc parallel loop num_gangs(2) async(1)
  do i = 1, n
    x(i) = i
  end do
  !$acc parallel loop num_gangs(2) async(2) wait(1)
  do i = 1, n
    y(i) = x(i) * x(i)
  end do
  !$acc wait
  !$acc end data
  if (any(y /= x * x) .or. x(n) /= n) error stop 'queues'

  print '(a)', 'PASS openacc'
end program
