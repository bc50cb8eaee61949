// A DHCP client. It uses the one socket, so it runs only between downloads.
#pragma once

namespace dhcp {

// Gives the chip its addresses, within 81 s.
bool lease();
void forget_lease();
// Leases again once half of the lease has passed.
bool renew_if_due();

}  // namespace dhcp
