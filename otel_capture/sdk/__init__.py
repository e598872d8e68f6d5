"""All that touches private names, the SDK's or a library's. Tests run it on every SDK from 1.40 on."""
