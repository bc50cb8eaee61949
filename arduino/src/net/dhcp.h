// A DHCP client. It borrows `sector`, so it runs only between downloads.
#pragma once

namespace dhcp {

// Gives the chip its addresses.
bool lease();
void forget_lease();
// Leases again once half of the lease has passed.
bool renew_if_due();

}  // namespace dhcp
