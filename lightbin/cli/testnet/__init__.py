"""Commands that run many peers on known opinions. Only these import `lightbin.testnet`."""
