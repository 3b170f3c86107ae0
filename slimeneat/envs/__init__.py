"""Any Sim behind the interfaces of Gymnasium and other RL libraries."""
