"""The throwaway copies of the project that jobs run from. The supervisor uses only `pool`."""
