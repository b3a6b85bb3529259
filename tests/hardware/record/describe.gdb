# What cuda-gdb makes of a core of `blend`. Each line is run on its own, since some fail by design.
info cuda devices
info cuda contexts
info cuda kernels
info cuda blocks
info cuda sms
info cuda warps
info cuda lanes
info cuda threads
bt
info args
info locals
info registers
print/x $errorpc
x/4i $pc
print weights
print marker
cuda block 0,0,0 thread 33,0,0
bt
info args
info locals
up
info args
info locals
print *(@global int *)out@8
x/8dw (@shared int *)0x400
x/8xw (@parameter int *)0x210
x/8dw (@local int *)$R1
cuda block 1,0,0 thread 2,0,0
bt
info args
info locals
info registers
