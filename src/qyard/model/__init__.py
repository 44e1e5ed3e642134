"""The data that every part agrees on. It makes no decisions and does no I/O.

Text:     values, resources, ask (select and place), indices, limits, variables, text, attributes/
Objects:  job, reservation, queue, vnode, hook, placement, settings, shared, and the state that holds them all
Traffic:  request and explanation (clients), messages (MoMs), proposals (the scheduler), effects (the server's I/O),
          records (the store), and the codec for these
Refusals: errors, bounds

The commands import `errors`, `bounds`, `text` and `variables`, so those and this file import nothing dear.
"""
