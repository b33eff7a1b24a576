! Numbers are written to strings and read back, and one sum goes to a file.
! Cured: half as many.
! Expected: text that no file gets is computing.
! rule: none
! part: computing
program t
  character(32) :: label, mode
  integer(8) :: start, finish, rate
  call get_command_argument(1, mode)
  call system_clock(start, rate)
  total = 0
  do i = 1, merge(400000, 200000, mode == 'bad')
    write (label, '(f12.3)') i*0.1
    read (label, *) x
    total = total + x
  end do
  open (9, file='total.txt')
  write (9, *) total
  call system_clock(finish)
  print '(a,f8.3)', 'elapsed ', real(finish - start)/rate
end program
