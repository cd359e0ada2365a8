module mesh
  implicit none
  type cell
    real :: heat = 0.0
    type(cell), pointer :: neighbour => null()
  end type cell
contains
  subroutine link(cells)
    type(cell), target :: cells(:)
    integer :: i
    do i = 1, size(cells) - 1
      cells(i)%neighbour => cells(i + 1)
    end do
  end subroutine link

  real function total(cells)
    type(cell) :: cells(:)
    total = sum(cells%heat)
  end function total

  subroutine diffuse(cells, rate)
    type(cell) :: cells(:)
    real :: rate
    integer :: i
    do i = 1, size(cells)
      cells(i)%neighbour%heat = cells(i)%neighbour%heat + rate * cells(i)%heat
      cells(i)%heat = (1.0 - rate) * cells(i)%heat
    end do
  end subroutine diffuse
end module mesh

program simulate
  use mesh
  implicit none
  type(cell), target :: cells(16)
  integer :: step
  cells(1)%heat = 100.0
  call link(cells)
  print *, 'start', total(cells)
  do step = 1, 10
    call diffuse(cells, 0.25)
    if (mod(step, 5) == 0) then
      print *, step, total(cells)
    end if
  end do
end program simulate
