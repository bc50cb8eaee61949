// Whether the network is known to carry the board's frames. A reset drops the link, and a switch
// with spanning tree then blocks the port for 30 s, which no register of either chip shows.
#pragma once

namespace network_link {

// A frame has come in.
void confirm();
// Whether silence may still be the switch's, and says nothing of the server.
bool may_be_blocked();

}  // namespace network_link
